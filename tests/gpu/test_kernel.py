"""The FBC kernel: compiled by the real NVRTC, and run on the CPU by a fake driver."""

import ctypes
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sdk import BackendError
from sdk.backends.tensorrt.kernel import SOURCE, FbcKernel
from sdk.backends.tensorrt.nvrtc import compile_cubin, load_nvrtc
from train.models.fbc import CodePool

MARGIN = 64


@pytest.fixture(scope="module")
def nvrtc():
    pytest.importorskip("nvidia.cu13", reason="NVRTC is not offered for this platform")
    load_nvrtc()


@pytest.fixture(scope="module")
def pool(nvrtc, fake_libraries):
    driver = ctypes.CDLL(str(fake_libraries / "libcuda.so.1"))
    with mock.patch("ctypes.CDLL", return_value=driver):
        kernel = FbcKernel()

    def run(u, v, *, rank, sparsity):
        z = np.full((len(u), u.shape[1] // rank), 7, np.float32)
        # A read beyond a tensor meets NaN, and a write beyond z is seen.
        padded = [np.pad(each.ravel(), MARGIN, constant_values=np.nan) for each in (u, v, z)]
        addresses = [each[MARGIN:].ctypes.data for each in padded]
        half = u.dtype == np.float16
        kernel.launch(addresses, u.shape, half=half, rank=rank, sparsity=sparsity, stream=0)
        assert np.isnan(padded[2][:MARGIN]).all() and np.isnan(padded[2][-MARGIN:]).all()
        return padded[2][MARGIN:-MARGIN].reshape(z.shape)

    return run


def assert_matches_pytorch(pool, u, v, **settings):
    expected = CodePool(**settings)(torch.from_numpy(u).float(), torch.from_numpy(v).float())
    z = pool(u, v, **settings)
    np.testing.assert_allclose(z, expected.numpy(), rtol=1e-5, atol=1e-5, equal_nan=True)
    return z


@pytest.mark.parametrize("sm", [87, 90, 110])
def test_it_compiles_for(nvrtc, sm):
    cubin = compile_cubin(SOURCE.read_bytes(), sm)

    assert cubin.startswith(b"\x7fELF") and f"sm_{sm}".encode() in cubin
    assert b"fbc_pool_float" in cubin and b"fbc_pool_half" in cubin


def test_an_unknown_gpu_is_a_clear_error(nvrtc):
    with pytest.raises(BackendError, match=r"sm_11 .*--fbc native"):
        compile_cubin(SOURCE.read_bytes(), 11)


@given(
    batch=st.integers(1, 3),
    atoms=st.integers(1, 19),
    rank=st.integers(1, 5),
    sides=st.tuples(st.integers(1, 15), st.integers(1, 15)),
    sparsity=st.sampled_from([0, 0.001, 3]),
    dtype=st.sampled_from([np.float32, np.float16]),
)
def test_any_size_matches_pytorch(pool, batch, atoms, rank, sides, sparsity, dtype):
    u, v = np.random.default_rng(0).normal(size=(2, batch, atoms * rank, *sides)).astype(dtype)

    assert_matches_pytorch(pool, u, v, rank=rank, sparsity=sparsity)


def test_the_papers_size_matches_pytorch(pool):
    u, v = np.random.default_rng(0).standard_normal((2, 1, 2048, 14, 14), np.float32)

    assert_matches_pytorch(pool, u, v, rank=1, sparsity=0.001)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_all_negative_codes_stay_negative(pool, dtype):
    u = np.random.default_rng(0).uniform(1, 2, (1, 6, 3, 3)).astype(dtype)

    assert (assert_matches_pytorch(pool, u, -u, rank=2, sparsity=0.1) < 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_nan_at_any_location_reaches_its_atom_alone(pool, dtype):
    u = np.ones((1, 50, 7, 7), dtype)
    np.fill_diagonal(u.reshape(50, 49), np.nan)

    z = assert_matches_pytorch(pool, u, np.ones_like(u), rank=1, sparsity=0.1)

    assert np.isnan(z[0, :49]).all() and z[0, 49] == pytest.approx(0.95)
