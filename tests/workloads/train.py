"""Ten PyTorch training steps inside the NVTX range "measure": train.py [--profiler]."""

import contextlib
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(1024, 1024), torch.nn.Tanh()).cuda()
batch = torch.randn(1024, 1024, device="cuda")
model(batch).sum().backward()

with torch.profiler.profile() if "--profiler" in sys.argv else contextlib.nullcontext():
    with torch.cuda.nvtx.range("measure"):
        for _ in range(10):
            loss = model(batch).sum()
            with torch.cuda.nvtx.range("backward"):
                loss.backward()
    torch.cuda.synchronize()
