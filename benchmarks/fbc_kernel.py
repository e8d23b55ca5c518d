"""The fused FBC kernel against PyTorch's separate operations, on any CUDA machine.

    python benchmarks/fbc_kernel.py

Both are replayed from CUDA graphs, so Python's cost of launching is in neither figure.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable

import torch

from sdk.backends.tensorrt.kernel import FbcKernel
from train.models.fbc import CodePool

TARGET, SPARSITY, CALLS, ROUNDS = 2.0, 0.001, 100, 21
# Batch, atoms, rank and the side of the map.
SIZES = {
    "starter": (1, 512, 1, 4),
    "ResNet-50": (1, 2048, 1, 7),
    "VGG-16": (1, 2048, 1, 14),
    "VGG-16, rank 4": (1, 2048, 4, 14),
    "VGG-16, batch 16": (16, 2048, 1, 14),
}


def microseconds(work: Callable[[], object]) -> float:
    graph, rounds = torch.cuda.CUDAGraph(), []
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            work()
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        rounds.append(1000 * start.elapsed_time(end) / CALLS)
    return statistics.median(rounds)


def compare(kernel: FbcKernel, size: tuple[int, ...], dtype: torch.dtype) -> tuple[float, float]:
    batch, atoms, rank, side = size
    u, v = torch.randn(2, batch, atoms * rank, side, side, device="cuda", dtype=dtype)
    z, layer = torch.empty(batch, atoms, device="cuda"), CodePool(rank=rank, sparsity=SPARSITY)

    def fused() -> None:
        kernel.launch(
            [u.data_ptr(), v.data_ptr(), z.data_ptr()],
            u.shape,
            half=dtype == torch.half,
            rank=rank,
            sparsity=SPARSITY,
            stream=torch.cuda.current_stream().cuda_stream,
        )

    def unfused() -> torch.Tensor:
        return layer(u.float(), v.float())

    fused()
    torch.testing.assert_close(z, unfused(), rtol=1e-5, atol=1e-5)
    return microseconds(fused), microseconds(unfused)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs an NVIDIA GPU, and a PyTorch that was built for CUDA.")
    torch.ones(1, device="cuda")  # Makes the primary context current.
    kernel, gains = FbcKernel(), []
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'Size':<18}{'Input':<15}{'Fused µs':>10}{'PyTorch µs':>12}{'Gain':>8}")
    for name, size in SIZES.items():
        for dtype in (torch.float, torch.half):
            fused, unfused = compare(kernel, size, dtype)
            gains.append(unfused / fused)
            print(f"{name:<18}{dtype!s:<15}{fused:>10.1f}{unfused:>12.1f}{gains[-1]:>8.1f}")
    if min(gains) < TARGET:
        sys.exit(f"The least gain is {min(gains):.1f}, short of the target of {TARGET:.0f}.")


if __name__ == "__main__":
    main()
