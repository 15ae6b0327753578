# torch's wheels bring the CUDA libraries, so the host needs only the NVIDIA driver and container toolkit.
# .ci/deployment runs this file's COPY, pip, HEALTHCHECK and CMD lines: keep each on one line.
ARG PYTHON=python:3.14.8-slim-bookworm

FROM ${PYTHON} AS build
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/venv
WORKDIR /src
COPY docker/requirements.txt ./
RUN pip install -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY service service
COPY training training
RUN pip wheel --no-deps --wheel-dir dist .
# With no index, this fails if requirements.txt lacks anything that the wheel needs.
RUN pip install --no-index "$(echo dist/*.whl)[onnx-gpu]"

FROM ${PYTHON}
# Triton builds its kernel launchers with a C compiler.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home panoseg && install -d -o panoseg -g panoseg /home/panoseg/.cache
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PANOSEG_HOST=0.0.0.0 PANOSEG_PORT=8000
ENV TORCHINDUCTOR_CACHE_DIR=/home/panoseg/.cache/inductor
USER 1000
WORKDIR /home/panoseg
VOLUME /home/panoseg/.cache
EXPOSE 8000
HEALTHCHECK --start-period=30m --timeout=10s CMD python -c "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', os.environ['PANOSEG_PORT']); c.request('GET', '/health'); exit(c.getresponse().status != 200)"
CMD ["panoseg", "serve"]
