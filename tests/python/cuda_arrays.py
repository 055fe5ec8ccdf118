"""CUDA arrays with no library but the driver, real or stand-in, and DLPack's two ways to share them."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p, py_object

import numpy as np

CUDA = 2  # DLPack's number for it.


def call(name, *arguments):
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def made_by(name, kind, *arguments):
    result = kind()
    call(name, byref(result), *arguments)
    return result.value


def gpu_count():
    try:
        call("cuInit", 0)
    except (OSError, AssertionError):
        return 0
    return made_by("cuDeviceGetCount", c_int)


def make_current(gpu):
    context = (
        None if gpu is None else made_by("cuDevicePrimaryCtxRetain", c_void_p, gpu)
    )
    call("cuCtxSetCurrent", c_void_p(context))


def new_stream():
    """One that the default stream does not wait for."""
    return made_by("cuStreamCreate", c_void_p, 1)


def _python_api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_contents = _python_api("PyCapsule_GetPointer", c_void_p, py_object, ctypes.c_char_p)
_capsule = _python_api("PyCapsule_New", py_object, c_void_p, ctypes.c_char_p, c_void_p)
_rename = _python_api("PyCapsule_SetName", c_int, py_object, ctypes.c_char_p)
_VERSIONED, _USED = b"dltensor_versioned", b"used_dltensor_versioned"
_API_NAME = b"dlpack_exchange_api"


class GpuArray:
    """A copy of a dense NumPy array, on the current GPU. It is never freed."""

    def __init__(self, host):
        self.host, self.streams_told = host.copy("K"), []
        self.gpu = made_by("cuCtxGetDevice", c_int)
        size = c_size_t(host.nbytes)
        self.address = c_void_p(made_by("cuMemAlloc_v2", c_void_p, size))
        call("cuMemcpyHtoDAsync_v2", self.address, self._host_address(), size, None)
        call("cuStreamSynchronize", None)

    def _host_address(self):
        return c_void_p(self.host.ctypes.data)

    def read(self, stream=None):
        """It waits for that stream alone."""
        size, stream = c_size_t(self.host.nbytes), c_void_p(stream)
        call("cuMemcpyDtoHAsync_v2", self._host_address(), self.address, size, stream)
        call("cuStreamSynchronize", stream)
        return np.copy(self.host)

    def capsule(self):
        """NumPy's, with the device and the data, which follow a header of 32 bytes, changed."""
        capsule = self.host.__dlpack__(max_version=(1, 0))
        tensor = _contents(capsule, _VERSIONED) + 32
        c_void_p.from_address(tensor).value = self.address.value
        (c_int * 2).from_address(tensor + 8)[:] = CUDA, self.gpu
        return capsule

    def __dlpack_device__(self):
        return CUDA, self.gpu

    def __dlpack__(self, *, stream=None, **_):
        self.streams_told.append(stream)
        return self.capsule()


@ctypes.PYFUNCTYPE(c_int, py_object, ctypes.POINTER(c_void_p))
def _export(array, result):
    capsule = array.capsule()
    result[0] = _contents(capsule, _VERSIONED)
    return _rename(capsule, _USED)


@ctypes.PYFUNCTYPE(c_int, c_int, c_int, ctypes.POINTER(c_void_p))
def _current_stream(device_type, gpu, result):
    result[0] = ExchangedArray.current_streams.get(gpu)
    return 0


def _address(function):
    return ctypes.cast(function, c_void_p).value


# DLPackExchangeAPI, of version 1.0.
_API = (c_void_p * 7)(
    1, None, None, _address(_export), None, None, _address(_current_stream)
)


class ExchangedArray(GpuArray):
    """Shared as PyTorch's tensors are, through a table that also tells the current stream."""

    current_streams = {}
    __dlpack_c_exchange_api__ = _capsule(ctypes.addressof(_API), _API_NAME, None)
