"""All of the GPU's start that a CPU can check: the tracing, the batching and each failure, but not the kernels."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import panoseg
from panoseg import checkpoint
from panoseg.backends import Output
from panoseg.backends.pytorch import Model, TorchBackend
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import EncoderSpec, SamEncoder

IMAGES = 255 * torch.rand(5, 2, 3, 64, 128, generator=torch.Generator().manual_seed(0))


class Compiler:
    """Counts the graphs and the size of each run, and fails when it is told to."""

    def __init__(self):
        self.graphs, self.runs, self.error = 0, [], None

    def __call__(self, graph, _inputs):
        self.graphs += 1

        def run(*inputs):
            outputs = graph(*inputs)
            self.runs.append(len(outputs[0]))
            if self.error:
                raise self.error
            return outputs

        return run


@pytest.fixture
def backend(tiny_bundled_checkpoint):
    torch.compiler.reset()
    return TorchBackend(checkpoint.read(tiny_bundled_checkpoint), Runtime.choose("cpu", "fp32"))


@pytest.fixture
def compiler(backend):
    """It has compiled a stand-in for the network, which traces in no time."""
    backend.model.forward = lambda images: Output(images[:, 0] + 1)
    backend.compile(IMAGES[:1], [1, 2, 4], backend=(compiler := Compiler()))
    compiler.runs.clear()
    return compiler


def test_the_network_compiles_as_one_graph(backend):
    expected = backend(IMAGES[:2])
    backend.compile(IMAGES[:1], [1], backend=(compiler := Compiler()))
    torch.testing.assert_close(backend(IMAGES[:2]), expected, atol=1e-3, rtol=0)
    assert (compiler.graphs, len(compiler.runs)) == (1, 3 + 2)


@pytest.mark.parametrize(("count", "runs"), [(1, [1]), (3, [2, 1]), (4, [4]), (5, [4, 1])])
def test_a_batch_costs_only_its_own_panoramas(backend, compiler, count, runs):
    assert torch.equal(backend(IMAGES[:count]).logits, IMAGES[:count, 0] + 1)
    assert (compiler.graphs, compiler.runs) == (3, runs)


def test_an_input_that_warm_up_did_not_see_runs_uncompiled(backend, compiler):
    assert torch.equal(backend(IMAGES[:2, :1]).logits, IMAGES[:2, 0] + 1)
    backend(IMAGES[:1])
    assert (compiler.graphs, compiler.runs) == (3, [1])


def test_a_graph_that_ran_out_of_memory_is_not_replayed(backend, compiler):
    compiler.error = torch.OutOfMemoryError()
    with pytest.raises(torch.OutOfMemoryError):
        backend(IMAGES[:3])
    compiler.error = None
    backend(IMAGES[:2])
    assert compiler.runs == [2, 1, 1]


def test_a_graph_that_fails_in_service_gives_way_to_the_plain_network(backend, compiler, caplog):
    compiler.error = RuntimeError("the graph was overwritten")
    for _ in range(2):
        assert torch.equal(backend(IMAGES[:2]).logits, IMAGES[:2, 0] + 1)
    assert compiler.runs == [2]
    assert "uncompiled" in caplog.text


@pytest.mark.parametrize("error", [FileNotFoundError("no gcc"), torch.OutOfMemoryError("no memory")])
def test_a_failed_compilation_is_logged_and_the_network_serves(backend, error, caplog):
    def fail(_graph, _inputs):
        raise error

    backend.model.forward = lambda images: Output(images[:, 0] + 1)
    backend.compile(IMAGES[:1], [1, 2], backend=fail)
    assert str(error) in caplog.text
    assert torch.equal(backend(IMAGES).logits, IMAGES[:, 0] + 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that does not work")
def test_auto_takes_the_cpu_when_the_gpu_cannot_run_torchs_code(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert Runtime.choose("auto").device.type == "cpu"
    assert "Running on the CPU" in caplog.text
    with pytest.raises(panoseg.DeviceError, match="does not work here"):
        Runtime.choose("cuda")


@pytest.mark.parametrize("model", ["tiny_bundled_checkpoint", "tiny_sided_checkpoint", "tiny_depth_checkpoint"])
def test_no_tensor_is_left_on_the_cpu(model, request):
    """Fake CUDA tensors have a device and a shape but no values. Like real ones, they refuse to mix with the CPU's."""
    network = Model(checkpoint.read(request.getfixturevalue(model)), Runtime.choose("cpu", "fp32"))
    network.encoder = network.frozen.encoder.load()
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        images = torch.empty(2, network.config.modalities, 3, 64, 128, device="cuda")
        assert on_fake_gpu(network)(images).logits.is_cuda


def test_sam_leaves_no_tensor_on_the_cpu():
    encoder = SamEncoder(EncoderSpec("facebook/sam-toy", 16, 8, 1))
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        assert on_fake_gpu(encoder)(torch.empty(2, 3, 512, 1024, device="cuda"))[-1].is_cuda


def on_fake_gpu(module):
    """Replaces the tensors that `module.to("cuda")` would move, and no others."""
    for layer in module.modules():
        for tensors in (layer._parameters, layer._buffers):
            for name, tensor in tensors.items():
                tensors[name] = None if tensor is None else torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")
    return module
