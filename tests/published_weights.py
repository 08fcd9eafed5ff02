"""Seeded weights and inputs for the published baselines' layouts.

published/NAME.npz has a layout's keys and shapes, and what that repository's own code gave for
these weights and inputs, in evaluation mode:

| NAME | Repository | Commit |
|---|---|---|
| hinet | TomTomTommi/HiNet, with a latent of zeros | 556f76d |
| hidden | ando-khachatryan/HiDDeN, with 48 bits | 5c2682a |
| mbrs, mbrs-diffusion | jzyustc/MBRS, with 64 and 30 bits at 128 pixels | 2bab0df |
"""

import math
from hashlib import shake_128

import numpy as np
import torch


def uniform(seed, *shape):
    """Values from -1 to 1, which no library's version can change."""
    numbers = np.frombuffer(shake_128(seed.encode()).digest(2 * math.prod(shape)), "<i2")
    return torch.from_numpy(numbers / 2**15).float().reshape(shape)


def seeded_tensor(key, shape):
    """Scaled so that a signal neither dies nor explodes in a deep net."""
    if key.endswith("num_batches_tracked"):
        return torch.tensor(7)
    values = uniform(key, *shape)
    if len(shape) > 1:
        gain = 0.3 if ".conv5." in key else 2
        return gain * values / math.sqrt(math.prod(shape[1:]))
    return 1 + values / 4 if key.endswith(("weight", "running_var")) else values / 10


def seeded_inputs(side, bits):
    """A cover, a secret, and another picture for Rnet. Pictures are in [0, 1]."""
    cover, secret, received = ((uniform(seed, 1, 3, side, side) + 1) / 2 for seed in "abc")
    return cover, (uniform("bits", 1, bits) > 0).float() if bits else secret, received
