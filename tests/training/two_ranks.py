"""Run by torchrun: trains nets with batch norm, and saves what this process saw and ends with."""

import json
import os
import sys
from pathlib import Path

import torch
from torch import nn

import stego
from stego.lab.nets.blocks import BlockSettings

RANK = int(os.environ["RANK"])
OVERFLOWING_BATCH = 5


def train(settings, run):
    torch.manual_seed(RANK)  # The first process's weights must win.
    nets = BlockSettings(width=16, depth=1).build()
    nets.rnet = nn.Sequential(nn.BatchNorm2d(3), nets.rnet)
    drawn, covers = [], []

    class Sampler:
        def sample(self, n):
            drawn.append(n)
            secrets = torch.rand(n, 3, 32, 32)
            overflows = RANK == 1 and len(drawn) == OVERFLOWING_BATCH and run != "resumed"
            return secrets * (torch.inf if overflows else 1), None

    nets.hnet.register_forward_pre_hook(
        lambda net, given: covers.append(given[0]) if net.training else None
    )
    stego.fit(
        settings, nets.hnet, nets.rnet, Sampler(), resume="broken" if run == "resumed" else run
    )
    torch.save({"weights": nets.state_dict(), "covers": covers[-1]}, f"{run}-{RANK}.pt")


if __name__ == "__main__":
    values = json.loads(Path(sys.argv[1]).read_text())
    for run, steps in [("whole", 10), ("broken", 6), ("resumed", 10)]:
        train(stego.load_settings(values, {"train.max_steps": steps}), run)
