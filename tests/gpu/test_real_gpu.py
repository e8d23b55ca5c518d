"""For any CUDA machine: scripts/test -m gpu. Only the last test needs TensorRT."""

import importlib.util
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sdk.backends.tensorrt.gpu import on_gpu
from sdk.backends.tensorrt.kernel import FbcKernel
from sdk.backends.tensorrt.plugin import Pooling
from train.models.fbc import CodePool

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"),
]
needs_pycuda = pytest.mark.skipif(
    not importlib.util.find_spec("pycuda"), reason="needs pycuda: scripts/setup jetson"
)


@pytest.fixture(scope="module")
def kernel():
    torch.ones(1, device="cuda")  # Makes the primary context current.
    return FbcKernel()


def enqueue(kernel, u, v, z, *, rank=1):
    """As TensorRT calls the plugin, on PyTorch's current stream."""
    kind = SimpleNamespace(name="HALF" if u.dtype == torch.half else "FLOAT")
    descs = [SimpleNamespace(dims=u.shape, type=kind)] * 2
    stream = torch.cuda.current_stream().cuda_stream
    Pooling(kernel, rank, 0.1).enqueue(descs, [u.data_ptr(), v.data_ptr()], [z.data_ptr()], stream)


def tensors(shape, dtype=torch.float, rank=1):
    torch.manual_seed(0)
    u, v = (torch.randn(shape, device="cuda").to(dtype) for _ in range(2))
    return u, v, torch.zeros(shape[0], shape[1] // rank, device="cuda")


def assert_pooled(u, v, z, rank=1):
    torch.cuda.synchronize()
    expected = CodePool(rank=rank, sparsity=0.1)(u.float(), v.float())
    torch.testing.assert_close(z, expected, rtol=1e-5, atol=1e-5, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float, torch.half])
@pytest.mark.parametrize(
    ("shape", "rank"), [((1, 512, 4, 4), 1), ((16, 2048, 14, 14), 1), ((3, 21, 5, 13), 3)]
)
def test_the_kernel_matches_pytorch(kernel, dtype, shape, rank):
    u, v, z = tensors(shape, dtype, rank)
    u[0, 0, -1, -1] = torch.nan
    v[0, -rank:] = -u[0, -rank:]

    enqueue(kernel, u, v, z, rank=rank)

    assert_pooled(u, v, z, rank)


def test_enqueue_waits_its_turn_on_a_foreign_stream(kernel):
    u, v, z = tensors((1, 512, 7, 7))
    torch.cuda.synchronize()

    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream, the kernel would overtake the change to u.
        torch.cuda._sleep(100_000_000)
        u.neg_()
        enqueue(kernel, u, v, z)

    assert_pooled(u, v, z)


def test_enqueue_can_be_captured_in_a_graph(kernel):
    u, v, z = tensors((1, 512, 7, 7))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        enqueue(kernel, u, v, z)
    assert not z.any()

    u.neg_()
    graph.replay()

    assert_pooled(u, v, z)


@needs_pycuda
def test_pycuda_serves_several_threads(kernel):
    def pool(level):
        with on_gpu() as cuda:
            stream, host = cuda.Stream(), cuda.pagelocked_empty((1, 64, 1, 1), np.float32)
            u, z = cuda.mem_alloc(host.nbytes), cuda.mem_alloc(host.nbytes)
            host.fill(level)
            cuda.memcpy_htod_async(u, host, stream)
            addresses = [int(u), int(u), int(z)]
            kernel.launch(
                addresses, host.shape, half=False, rank=1, sparsity=0, stream=stream.handle
            )
            cuda.memcpy_dtoh_async(host, z, stream)
            stream.synchronize()
            seen = set(host.ravel().tolist())
            del stream, host, u, z
        return seen

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(pool, range(200))) == [{level**2} for level in range(200)]


@needs_pycuda
def test_every_engine_builds_matches_and_runs(cli, run_with, tmp_path):
    if not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))):
        pytest.skip("needs TensorRT")
    env = {"FAS_EDGE_CACHE": str(tmp_path)}

    trials = json.loads(cli("build-engine", "--json", env=env).stdout)["trials"]

    assert [trial["problem"] for trial in trials] == [None] * len(trials)
    run_with(env, "threads_share_an_engine")
    cli("doctor", "--self-test", env=env)
