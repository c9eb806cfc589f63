"""A placeholder for your package. It calls the CUDA driver directly, so it needs no PyTorch."""

from ctypes import CDLL, addressof, byref, c_uint64, c_void_p

STEPS = 100
STEP_NS = 200_000

KERNEL = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry step(.param .u64 ns) .maxnreg 32 {
  .reg .u64 %duration, %start, %elapsed;
  .reg .pred %busy;
  ld.param.u64 %duration, [ns];
  mov.u64 %start, %globaltimer;
wait:
  mov.u64 %elapsed, %globaltimer;
  sub.u64 %elapsed, %elapsed, %start;
  setp.lt.u64 %busy, %elapsed, %duration;
  @%busy bra wait;
  ret;
}
"""


def run_steps():
    driver = CDLL("libcuda.so.1")

    def call_driver(name, *arguments):
        if error := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} returned CUDA error {error}")

    context, module, step, ns = c_void_p(), c_void_p(), c_void_p(), c_uint64(STEP_NS)
    call_driver("cuInit", 0)
    call_driver("cuDevicePrimaryCtxRetain", byref(context), 0)
    call_driver("cuCtxSetCurrent", context)
    call_driver("cuModuleLoadData", byref(module), KERNEL)
    call_driver("cuModuleGetFunction", byref(step), module, b"step")
    for _ in range(STEPS):
        call_driver(
            "cuLaunchKernel", step, 1, 1, 1, 32, 1, 1, 0, None, byref(c_void_p(addressof(ns))), None
        )
    call_driver("cuCtxSynchronize")
