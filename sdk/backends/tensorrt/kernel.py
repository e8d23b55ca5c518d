"""Launching the FBC kernel. This calls the driver itself: pycuda cannot use a foreign stream."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Sequence
from ctypes import addressof, byref, c_float, c_int, c_void_p
from pathlib import Path

from sdk.backends.tensorrt.nvrtc import compile_cubin
from sdk.errors import BackendError

SOURCE = Path(__file__).with_name("fbc_pool.cu")

_WARP, _WARPS_PER_BLOCK = 32, 4
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76


class FbcKernel:
    """Compiled for, and loaded into, the CUDA context that is current."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        device, major, minor, module = c_int(), c_int(), c_int(), c_void_p()
        self._call("cuCtxGetDevice", byref(device))
        self._call("cuDeviceGetAttribute", byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
        self._call("cuDeviceGetAttribute", byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
        self._cubin = compile_cubin(SOURCE.read_bytes(), 10 * major.value + minor.value)
        self._call("cuModuleLoadData", byref(module), self._cubin)
        self._float, self._half = c_void_p(), c_void_p()
        self._call("cuModuleGetFunction", byref(self._float), module, b"fbc_pool_float")
        self._call("cuModuleGetFunction", byref(self._half), module, b"fbc_pool_half")

    def launch(
        self,
        addresses: Sequence[int],
        shape: Sequence[int],
        *,
        half: bool,
        rank: int,
        sparsity: float,
        stream: int,
    ) -> None:
        """Queue the pooling of u and v, both of `shape`, into z: `addresses` in that order.

        Nothing is allocated, copied or awaited, so the stream may be under graph capture.
        """
        batch, channels, *sides = shape
        codes = batch * channels // rank
        sizes = map(c_int, (codes, rank, math.prod(sides)))
        values = [*map(c_void_p, addresses), *sizes, c_float(sparsity / 2)]
        self._call(
            "cuLaunchKernel",
            self._half if half else self._float,
            *(math.ceil(codes / _WARPS_PER_BLOCK), 1, 1),
            *(_WARP * _WARPS_PER_BLOCK, 1, 1),
            0,
            c_void_p(stream),
            (c_void_p * len(values))(*map(addressof, values)),
            None,
        )

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise BackendError(
                f"CUDA's {function} failed with error {status} in the FBC plugin; run "
                "`fas-edge build-engine --fbc native`."
            )
