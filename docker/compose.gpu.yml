# Llama 3 8B on one NVIDIA GPU. The first start fits the probe, and later starts reuse it. See docs/llama.md.
#
#   HF_TOKEN=hf_... docker compose -f docker-compose.yml -f docker/compose.gpu.yml up
#
# Relative paths start at the repository's root.
services:
  grideguard:
    build:
      args:
        TORCH_INDEX: ""
        EXTRAS: train
    image: grideguard:0.1.0-cuda
    command: [fit-probe, grideguard, serve]
    # A refused token or a bad data file will not mend itself.
    restart: on-failure:3
    environment:
      HF_TOKEN:
      FIT_MODEL: ${FIT_MODEL:-meta-llama/Meta-Llama-3-8B}
      FIT_EXTRA: /extra
      GRIDEGUARD_PROBE: /data/probe.json
      GRIDEGUARD_DEVICE: cuda
    volumes:
      - probe:/data
      # Your own labelled files. Docker creates the folder if it is missing.
      - ${FIT_EXTRA:-./extra}:/extra:ro
    healthcheck:
      start_period: 3h
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  probe:
