"""Drawing a picture again with a net, which keeps what it looks like and little else."""

from typing import Literal

from numpy.random import Generator

from stego.attacks.base import Attack, AttackedImage


class VaeAttack(Attack):
    kind: Literal["vae"] = "vae"
    """Stable Diffusion's autoencoder, with no diffusion. It needs the extra `vae`."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        from stego.lab.pretrained import through_vae

        return picture.with_image(through_vae(picture.image))
