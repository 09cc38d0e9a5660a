# torcs-racer with TORCS, for computers that do not run Linux. It is also the dev container.
#   docker build -t torcs-racer .
#   docker run --rm -it --init -v "${PWD}:/work" torcs-racer racer train
# Nothing here names a processor, so Apple silicon gets an arm64 image and needs no emulation.
FROM debian:12-slim

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates gcc git libc6-dev libgl1-mesa-dri python3-venv sudo torcs xvfb \
    && rm -rf /var/lib/apt/lists/*

# The dev container's `./run test` installs further packages, for which it needs sudo.
RUN useradd --create-home --uid 1000 --shell /bin/bash racer \
    && echo 'racer ALL=(root) NOPASSWD: ALL' > /etc/sudoers.d/racer \
    && install -d -o racer -g racer /opt/venv /work
USER racer
ENV PATH=/opt/venv/bin:$PATH RACER_VENV=/opt/venv LANG=C.UTF-8 PIP_NO_CACHE_DIR=1

# PyPI's PyTorch brings several gigabytes of CUDA. This layer comes first, so that an edit does not fetch it again.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /opt/constraints.txt
RUN python3 -m venv /opt/venv \
    && pip install --constraint /opt/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch

COPY --chown=racer:racer . /opt/torcs-racer
RUN RACER_STRICT_BUILD=1 pip install --constraint /opt/constraints.txt '/opt/torcs-racer[video]'

WORKDIR /work
CMD ["bash"]
