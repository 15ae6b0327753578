import torch

from panoseg import checkpoint
from panoseg.backends.pytorch import TorchBackend
from panoseg.backends.runtime import Runtime


def test_the_network_compiles_as_one_graph_and_short_batches_are_filled(tiny_sided_checkpoint):
    """All of the GPU's compiled path that a CPU can check: the tracing and the batching, but not the kernels."""
    backend = TorchBackend(checkpoint.read(tiny_sided_checkpoint), Runtime.choose("cpu", "fp32"))
    images = 255 * torch.rand(2, 3, 3, 64, 128, generator=torch.Generator().manual_seed(0))
    expected, traced = backend(images).logits, []

    def compiler(graph, _inputs):
        traced.append(graph)
        return graph

    backend.compile(images[:1], [3], backend=compiler)
    torch.testing.assert_close(backend(images).logits, expected, atol=1e-4, rtol=0)
    assert len(traced) == 1
