"""Run the service under uvicorn, from the opening of the port to the last accepted request."""

import ipaddress
import logging
import os
import signal
import socket
from types import FrameType

import uvicorn

from panoseg_service.app import create_app
from panoseg_service.logs import log_as_json, logger
from panoseg_service.service import Service
from panoseg_service.settings import Settings


class DrainingServer(uvicorn.Server):
    """Keeps the port open while it drains, so that probes get answers and newcomers get 503 and not a reset."""

    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            host=service.settings.host,
            port=service.settings.port,
            log_config=None,
            access_log=False,
            timeout_keep_alive=75,  # longer than a load balancer's usual minute, so that it closes first
            timeout_graceful_shutdown=60,  # counted after the drain: time to download the last replies
        )
        super().__init__(config)
        self.service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for host, port, *_ in (sock.getsockname() for server in self.servers for sock in server.sockets):
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            logger.info("Listening on %s", url, extra={"fields": {"url": url}})
            if self.service.settings.api_key is None and not ipaddress.ip_address(host).is_loopback:
                logger.warning("Anyone who can reach this port can use the service. Set PANOSEG_API_KEY.")
        self.service.worker.start()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.service.admission.draining and sig == signal.SIGINT:
            os._exit(130)
        self.service.admission.draining = True

    async def on_tick(self, counter: int) -> bool:
        await super().on_tick(counter)
        admission = self.service.admission
        return self.service.worker.load_error is not None or (admission.draining and not admission.requests)


def run(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C. Raises the error of a model that does not load."""
    log_as_json(logging.getLogger(), logger)
    service = Service(settings)
    DrainingServer(service).run()
    if service.worker.load_error:
        raise service.worker.load_error
    logger.info("Stopped.")
    if service.worker.is_alive():
        os._exit(0)  # it is in a download or an abandoned batch: neither can be interrupted, nor is worth the wait
