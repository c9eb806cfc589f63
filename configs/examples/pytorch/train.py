"""Trains one transformer layer on random data. Only the NVTX range is specific to perfcheck."""

import argparse

import torch

WARMUP_STEPS = 5
MEASURED_STEPS = 30


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--precision", choices=["float32", "float16"], default="float32")
    use_half = parser.parse_args().precision == "float16"

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True).cuda()
    optimizer = torch.optim.SGD(layer.parameters(), lr=1e-4)
    batch = torch.randn(32, 256, 512, device="cuda")

    def run_step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.float16, enabled=use_half):
            loss = layer(batch).square().mean()
        loss.backward()
        optimizer.step()

    for _ in range(WARMUP_STEPS):
        run_step()
    for _ in range(MEASURED_STEPS):
        with torch.cuda.nvtx.range("step"):
            run_step()
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
