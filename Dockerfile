# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=docker.io/library/python:3.11.13-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
WORKDIR /src

# Where torch comes from. Empty means pip's own index, whose Linux build brings several GB of CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt ./
RUN python3 -m venv /opt/venv \
    && pip install -c constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

# "train" adds what `grideguard-train` needs.
ARG EXTRAS=
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY training training
COPY models models
RUN pip install -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp grideguard \
    && install -d -o grideguard -g grideguard /cache /data
COPY --from=build /opt/venv /opt/venv
COPY docker/fit-probe /usr/local/bin/fit-probe
# On a GPU torch would compile a few kernels at first use, and this image has no compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/cache/huggingface \
    GRIDEGUARD_CACHE=/cache/features \
    GRIDEGUARD_HOST=0.0.0.0 \
    GRIDEGUARD_PORT=8000
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 10001:10001
EXPOSE 8000
# The start period covers the first download of the model.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["python3", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['GRIDEGUARD_PORT'])); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["grideguard", "serve"]
