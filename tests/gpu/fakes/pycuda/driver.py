"""A fake pycuda. Its memory is the host's, and its stream runs nothing until it is awaited."""

import os
import threading

import numpy as np

allocations = set()
streams = {}
_thread = threading.local()


class Error(Exception):
    pass


def depth():
    return getattr(_thread, "depth", 0)


def require_context():
    if not depth():
        raise Error("invalid device context")


def init():
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        raise Error("cuInit failed: no CUDA-capable device is detected")


def get_driver_version():
    return 12060


class Device:
    def __init__(self, index):
        pass

    def name(self):
        return "Fake GPU"

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class Context:
    def push(self):
        _thread.depth = depth() + 1

    @staticmethod
    def pop():
        require_context()
        _thread.depth -= 1


class DeviceAllocation:
    def __init__(self, size):
        require_context()
        self.memory = np.zeros(size, np.uint8)
        allocations.add(self)

    def __int__(self):
        return self.memory.ctypes.data

    def free(self):
        require_context()
        allocations.remove(self)


class Stream:
    def __init__(self):
        require_context()
        self.handle = 2**40 + len(streams)
        self.queue = streams[self.handle] = []

    def synchronize(self):
        require_context()
        while self.queue:
            self.queue.pop(0)()


mem_alloc = DeviceAllocation


def pagelocked_empty(shape, dtype):
    require_context()
    return np.empty(shape, dtype)


def memcpy_htod_async(device, host, stream):
    stream.queue.append(lambda: np.copyto(device.memory, host.reshape(-1).view(np.uint8)))


def memcpy_dtoh_async(host, device, stream):
    stream.queue.append(lambda: np.copyto(host.reshape(-1).view(np.uint8), device.memory))
