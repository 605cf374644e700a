"""What PyTorch lacks for a real GPU: green contexts, and kernels that meddle with a call."""

import contextlib
import ctypes
import functools
import time
from ctypes import byref, c_uint, c_uint64, c_void_p
from pathlib import Path

import torch

SM_RESOURCE, RESOURCE_BYTES, DEFAULT_STREAM, NON_BLOCKING = 1, 1024, 1, 1
MOST_SHARED_BYTES_OF_A_DEVICE, MOST_SHARED_BYTES_OF_A_KERNEL, PDL = 97, 8, 6
PATIENCE_SECONDS = 5


class Attribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("value", c_uint64 * 8))


class Launch(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("attribute_count", c_uint),
    )


def call(name, *arguments):
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def made_by(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


@functools.cache  # PyTorch's allocator remembers a stream, so its context has to last
def green_stream(sms):
    torch.cuda.synchronize()
    device = torch.cuda.current_device()
    whole, part = (ctypes.create_string_buffer(RESOURCE_BYTES) for _ in range(2))
    call("cuDeviceGetDevResource", device, whole, SM_RESOURCE)
    call("cuDevSmResourceSplitByCount", part, byref(c_uint(1)), whole, None, 0, sms)
    description = made_by("cuDevResourceGenerateDesc", part, 1)
    context = made_by("cuGreenCtxCreate", description, device, DEFAULT_STREAM)
    stream = made_by("cuGreenCtxStreamCreate", context, NON_BLOCKING, 0)
    return torch.cuda.ExternalStream(stream.value)


@functools.cache
def kernel(name):
    module = made_by("cuModuleLoadData", Path(__file__).with_name("meddlers.ptx").read_bytes())
    return made_by("cuModuleGetFunction", module, name.encode())


def launch(name, blocks, threads, *values, shared_bytes=0, pdl=False):
    """On the current stream. Every parameter has 64 bits."""
    stream, attribute = torch.cuda.current_stream().cuda_stream, Attribute(PDL, (pdl,))
    shape = (blocks, 1, 1), (threads, 1, 1), shared_bytes
    config = Launch(*shape, stream, ctypes.pointer(attribute), int(pdl))
    held = [c_uint64(value) for value in values]
    parameters = (c_void_p * len(held))(*map(ctypes.addressof, held))
    call("cuLaunchKernelEx", byref(config), kernel(name), parameters, None)


def copy_without_waiting(source, target):
    """As a PDL dependent that reads before its wait. Both have a multiple of 32 words."""
    launch("copy", source.numel() // 32, 32, source.data_ptr(), target.data_ptr(), pdl=True)


@contextlib.contextmanager
def neighbour(sms):
    """Holds whole SMs until the block ends, or its patience does. Yields its stream."""
    room, stream = ctypes.c_int(), torch.cuda.Stream()
    device = torch.cuda.current_device()
    call("cuDeviceGetAttribute", byref(room), MOST_SHARED_BYTES_OF_A_DEVICE, device)
    call("cuFuncSetAttribute", kernel("hold"), MOST_SHARED_BYTES_OF_A_KERNEL, room)
    started, released = (torch.zeros(n, dtype=torch.int32).pin_memory() for n in (sms, 1))
    values = started.data_ptr(), released.data_ptr(), PATIENCE_SECONDS * 10**9
    with torch.cuda.stream(stream):
        launch("hold", sms, 1024, *values, shared_bytes=room.value)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not started.all():
            assert time.monotonic() < deadline, "the neighbour did not start"
        yield stream
    finally:
        released[0] = 1
        stream.synchronize()
