# From the project's folder:
#   docker build -f docker/Dockerfile --target cpu -t curiosity .
#   docker build -f docker/Dockerfile --target gpu -t curiosity-gpu .
FROM python:3.14-slim-bookworm AS cpu

COPY docker/system-packages.sh /tmp/
RUN sh /tmp/system-packages.sh && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/curiosity
COPY .python-version Makefile README.md constraints.txt pyproject.toml requirements.txt run.py setup.py ./
COPY large_scale_curiosity large_scale_curiosity
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/curiosity/.venv/bin:$PATH
RUN make extras

WORKDIR /data
CMD ["curiosity", "--help"]

# CUDA and cuDNN come as wheels, so the host needs only its driver and `--gpus all`.
FROM cpu AS gpu
RUN make -C /opt/curiosity gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
