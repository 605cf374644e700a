"""Calls into libcuda.so.1, the real one or the fake."""

import ctypes
from ctypes import byref, c_uint, c_uint64, c_void_p

PDL = 6  # a launch attribute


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


def launch(kernel, stream, blocks, threads, *held, shared_bytes=0, pdl=False):
    """Each of `held` is a parameter, as a value of ctypes."""
    attribute, shape = Attribute(PDL, (pdl,)), ((blocks, 1, 1), (threads, 1, 1), shared_bytes)
    config = Launch(*shape, stream, ctypes.pointer(attribute), int(pdl))
    parameters = (c_void_p * len(held))(*map(ctypes.addressof, held))
    call("cuLaunchKernelEx", byref(config), kernel, parameters, None)
