# docker compose -f docker-compose.yml -f docker/compose.cpu.yml up
services:
  panoseg:
    environment:
      PANOSEG_DEVICE: cpu
    deploy: !reset null
    stop_grace_period: 40m # a full queue of ViT-H requests on a slow CPU
