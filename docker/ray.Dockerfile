# The service's image plus Ray, for kuberay.yaml. Build the base first: docker build -t panoseg .
FROM panoseg
USER root
# KubeRay's probes call wget, and it starts Ray from a login shell, which resets PATH.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
RUN echo 'export PATH=/opt/venv/bin:$PATH' > /etc/profile.d/venv.sh
RUN pip install --no-cache-dir "ray[serve]==2.61.0"
USER 1000
HEALTHCHECK NONE
