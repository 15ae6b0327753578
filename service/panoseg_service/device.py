"""What the worker asks of its device, apart from running a model. torch is imported late: the port opens first."""

from panoseg_service.metrics import Metrics


def check_device(device: str, metrics: Metrics) -> None:
    """Raise if the GPU is gone or its context is broken, which no later call in this process can mend."""
    import torch

    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
        free, total = torch.cuda.mem_get_info(device)
        metrics.gpu_memory.labels("used").set(total - free)
        metrics.gpu_memory.labels("total").set(total)


def is_out_of_memory(error: Exception) -> bool:
    import torch

    return isinstance(error, torch.OutOfMemoryError | MemoryError)
