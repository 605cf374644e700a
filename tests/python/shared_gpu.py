"""What PyTorch lacks for a real GPU: green contexts, and kernels that meddle with a call."""

import contextlib
import ctypes
import functools
import time
from ctypes import byref, c_uint, c_uint64
from pathlib import Path

import torch
from driver_calls import call, launch, made_by

SM_RESOURCE, RESOURCE_BYTES, DEFAULT_STREAM, NON_BLOCKING = 1, 1024, 1, 1
MOST_SHARED_BYTES_OF_A_DEVICE, MOST_SHARED_BYTES_OF_A_KERNEL = 97, 8
PATIENCE_SECONDS = 5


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


def copy_without_waiting(source, target):
    """As a PDL dependent that reads before its wait. Both have a multiple of 32 words."""
    stream = torch.cuda.current_stream().cuda_stream
    addresses = c_uint64(source.data_ptr()), c_uint64(target.data_ptr())
    launch(kernel("copy"), stream, source.numel() // 32, 32, *addresses, pdl=True)


@contextlib.contextmanager
def neighbour(sms):
    """Holds whole SMs until the block ends, or its patience does. Yields its stream."""
    room, stream = ctypes.c_int(), torch.cuda.Stream()
    device = torch.cuda.current_device()
    call("cuDeviceGetAttribute", byref(room), MOST_SHARED_BYTES_OF_A_DEVICE, device)
    call("cuFuncSetAttribute", kernel("hold"), MOST_SHARED_BYTES_OF_A_KERNEL, room)
    started, released = (torch.zeros(n, dtype=torch.int32).pin_memory() for n in (sms, 1))
    values = map(c_uint64, (started.data_ptr(), released.data_ptr(), PATIENCE_SECONDS * 10**9))
    launch(kernel("hold"), stream.cuda_stream, sms, 1024, *values, shared_bytes=room.value)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not started.all():
            assert time.monotonic() < deadline, "the neighbour did not start"
        yield stream
    finally:
        released[0] = 1
        stream.synchronize()
