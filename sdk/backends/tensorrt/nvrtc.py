"""Compiling CUDA source on the device, whose driver may refuse code from a newer toolkit."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p
from functools import cache

from sdk.errors import BackendError, needs_extra


@cache
def load_nvrtc() -> ctypes.CDLL:
    with needs_extra("jetson"):
        from cuda.pathfinder import load_nvidia_dynamic_lib
    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (RuntimeError, OSError) as error:
        raise BackendError(
            "The FBC plugin needs CUDA's compiler NVRTC, which was not found; install the CUDA "
            "toolkit (on a Jetson, sudo apt install nvidia-jetpack), or build with --fbc native."
        ) from error


def compile_cubin(source: bytes, sm: int) -> bytes:
    """Machine code for GPUs of compute capability `sm`, such as 87."""
    nvrtc, program = load_nvrtc(), c_void_p()

    def call(function: str, *arguments: object) -> None:
        if status := getattr(nvrtc, f"nvrtc{function}")(*arguments):
            raise BackendError(
                f"NVRTC's {function} failed with code {status}; build with --fbc native."
            )

    def fetch(part: str) -> bytes:
        size = c_size_t()
        call(f"Get{part}Size", program, byref(size))
        content = ctypes.create_string_buffer(size.value)
        call(f"Get{part}", program, content)
        return content.raw

    call("CreateProgram", byref(program), source, b"kernel.cu", 0, None, None)
    try:
        options = (c_char_p * 1)(f"--gpu-architecture=sm_{sm}".encode())
        if nvrtc.nvrtcCompileProgram(program, len(options), options):
            log = " ".join(fetch("ProgramLog").decode(errors="replace").strip("\0").split())
            raise BackendError(
                f"NVRTC cannot compile for sm_{sm} ({log}); install a CUDA toolkit that knows "
                "this GPU, or build with --fbc native."
            )
        return fetch("CUBIN")
    finally:
        call("DestroyProgram", byref(program))
