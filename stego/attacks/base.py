"""What every attack in training has in common."""

from abc import abstractmethod

from torch import Tensor

from stego.config.fields import Positive, Section


class TrainingAttack(Section):
    weight: Positive = 1.0
    """How often this attack is drawn, against the others' weights. One is drawn per step."""

    @abstractmethod
    def __call__(self, images: Tensor) -> Tensor:
        """Attack (N, 3, H, W) differentiably. Chance comes from torch's global generator."""
