# Llama 3 8B, one GPU a replica. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: grideguard
resources:
  - ../base
  - volume.yaml
images:
  - name: grideguard
    newTag: 0.1.0-cuda
configMapGenerator:
  - name: grideguard
    behavior: merge
    literals:
      - FIT_MODEL=meta-llama/Meta-Llama-3-8B
      - FIT_EXTRA=/data/extra
      - GRIDEGUARD_PROBE=/data/probe.json
      - GRIDEGUARD_DEVICE=cuda
patches:
  - path: deployment.yaml
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 4}
      - {op: replace, path: /spec/metrics/0/pods/target/averageValue, value: "4000"}
