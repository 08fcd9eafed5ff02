"""Training on marks. Rnet is told where the attack has moved them; a reader must search."""

import numpy as np
from numpy.random import Generator
from torch import Tensor

from stego.formats.mark.v2.format import BLOCK, CHIPS
from stego.images.homographies import Homography
from stego.lab.tasks.base import Plan
from stego.lab.tasks.bits import BitTask, repeated_to
from stego.lab.tensors import constant_like

# Hnet is told the attack's scale within this range, and with an error of up to this logarithm.
_SCALES = (0.45, 1)
_SCALE_ERROR = 0.12
# The range of the share of its cost that is squared error, against visibility.
_MSE_WEIGHTS = (0.1, 0.9)
# In this share of batches Hnet is told one scale, below all others, whatever the attack. The
# smallest true scales then also outlast a hard JPEG at full size.
_SCALE_DROPOUT_RATE = 0.3
_DROPPED_SCALE = 0.36


class TileTask(BitTask):
    """Trains mark-1's nets, which carry a tile of fixed length."""

    name = "marks"
    nets_remedy = "set model.kind to mark-2"

    def _completed(self, plan: Plan, covers: Tensor, random: Generator) -> Plan:
        back = constant_like(np.linalg.inv(_warps_of(plan)), covers)
        return plan._replace(rnet_arguments={"from_attacked": back})


class ChipTask(TileTask):
    """Trains mark-2's nets with a bit on every chip, so that they serve a secret of any length."""

    def _completed(self, plan: Plan, covers: Tensor, random: Generator) -> Plan:
        count, _, height, width = covers.shape
        warps = _warps_of(plan)
        scales = np.sqrt(np.abs(np.linalg.det(warps[:, :2, :2])))
        scales = (scales * np.exp(random.uniform(-_SCALE_ERROR, _SCALE_ERROR, count))).clip(
            *_SCALES
        )
        if random.random() < _SCALE_DROPOUT_RATE:
            scales = np.full(count, _DROPPED_SCALE)
        aims = np.column_stack([scales, np.full(count, random.uniform(*_MSE_WEIGHTS))])
        return plan._replace(
            secrets=repeated_to(CHIPS * height * width // BLOCK**2, plan.secrets),
            hnet_arguments={**plan.hnet_arguments, "aims": constant_like(aims, covers)},
            rnet_arguments={"warps": constant_like(warps, covers), "size": (width, height)},
        )


def _warps_of(plan: Plan) -> Homography:
    """Returns (N, 3, 3), also where the whole batch has moved alike."""
    return np.broadcast_to(plan.attack.warp, (len(plan.secrets), 3, 3)).copy()
