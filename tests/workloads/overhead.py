"""Prints the time per minimal PyTorch launch, in nanoseconds: overhead.py [--profiler]."""

import contextlib
import sys
import time

import torch

LAUNCH_COUNT = 20_000

value = torch.zeros(1, device="cuda")
profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
durations_ns = []
with profiler if "--profiler" in sys.argv else contextlib.nullcontext():
    for _ in range(5):
        start = time.perf_counter_ns()
        for _ in range(LAUNCH_COUNT):
            value.add_(1)
        torch.cuda.synchronize()
        durations_ns.append(time.perf_counter_ns() - start)
print("per launch:", min(durations_ns) // LAUNCH_COUNT)
