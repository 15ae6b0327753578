"""What `/metrics` reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

# From a small model on a GPU to a full queue of ViT-H on a CPU.
_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 150, 600, 1800)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("panoseg_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "panoseg_request_seconds", "Time of a successful request.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.queue_depth = Gauge("panoseg_queue_depth", "Panoramas accepted and not yet answered.", registry=registry)
        self.queue_wait = Histogram(
            "panoseg_queue_wait_seconds", "Time spent waiting for the device.", buckets=_SECONDS, registry=registry
        )
        self.buffered_bytes = Gauge("panoseg_buffered_bytes", "Memory held by uploads.", registry=registry)
        self.decoded_bytes = Gauge(
            "panoseg_decoded_bytes", "Memory reserved for pictures being decoded or written.", registry=registry
        )
        self.batch_size = Histogram(
            "panoseg_batch_size", "Panoramas in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self.stage_seconds = Histogram(
            "panoseg_stage_seconds", "Time in each stage of a request.", ["stage"], buckets=_SECONDS, registry=registry
        )
        self.gpu_memory = Gauge(
            "panoseg_gpu_memory_bytes", "The GPU's used and total memory.", ["state"], registry=registry
        )
