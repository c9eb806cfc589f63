"""Launches kernels from Python's worker processes: pool.py START_METHOD [CUPTI_FILE]."""

import ctypes
import multiprocessing
import sys

PTX = b""".version 7.0
.target sm_70
.address_size 64
.visible .entry from_python(.param .u64 ns) .maxnreg 32
{ ret; }"""


def launch_kernels():
    if len(sys.argv) > 2:
        ctypes.CDLL(sys.argv[2])  # PyTorch loads its own copy like this.
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoadData(ctypes.byref(module), PTX) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"from_python") == 0
    ns = ctypes.c_uint64(100_000)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(ns))
    for _ in range(25):
        assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, parameters, None) == 0
    assert cuda.cuCtxSynchronize() == 0


if __name__ == "__main__":
    workers = [
        multiprocessing.get_context(sys.argv[1]).Process(target=launch_kernels) for _ in range(2)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
