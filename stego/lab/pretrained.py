"""Others' trained nets, for LPIPS and an attack: from the Hugging Face hub, or from a folder."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from stego.errors import InputError
from stego.lab.devices import fastest_precision, pick_device, use_channels_last
from stego.lab.tensors import to_images, to_tensor
from stego.system.extras import require

# Of a larger picture, the features would take many gigabytes.
_LONGEST_JUDGED, _VAE_TILE = 2048, 1024
_LEAST_JUDGED = 16


class Source(NamedTuple):
    extra: str
    library: str
    default: str
    revision: str
    """The commit of the default repository, so that a score never changes with the hub."""
    files: tuple[str, ...]

    @property
    def variable(self) -> str:
        return f"STEGO_{self.extra.upper()}"

    @property
    def name(self) -> str:
        return os.path.expanduser(os.environ.get(self.variable) or self.default)


_VGG = Source(
    "lpips",
    "lpips",
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    ("model.safetensors",),
)
_VAE = Source(
    "vae",
    "diffusers",
    "stabilityai/sd-vae-ft-mse",
    "31f26fdeee1355a5c34592e401dd41e45d25a493",
    ("config.json", "diffusion_pytorch_model.safetensors"),
)
SOURCES = (_VGG, _VAE)


@torch.no_grad()
def lpips(picture: Image.Image, original: Image.Image) -> float:
    """Measures LPIPS (Zhang and others, 2018), version 0.1, on VGG-16."""
    device, pair = pick_device("auto"), [picture.copy(), original.copy()]
    for image in pair:
        image.thumbnail((_LONGEST_JUDGED,) * 2, Image.Resampling.LANCZOS, reducing_gap=None)
    return float(lpips_on(device)(*(to_tensor(image).to(device) for image in pair)))


def lpips_on(device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    """Returns the mean LPIPS of two batches there, as a function that gradients pass through."""
    return partial(_mean_lpips, _lpips_net(_VGG.name, device))


def _mean_lpips(net: Any, pictures: Tensor, originals: Tensor) -> Tensor:
    if min(originals.shape[-2:]) < _LEAST_JUDGED:
        raise InputError(f"lpips needs {_LEAST_JUDGED} pixels a side")
    distances: Tensor = net(pictures, originals, normalize=True)
    return distances.mean()


@torch.no_grad()
def through_vae(image: Image.Image) -> Image.Image:
    """Encodes to the likeliest latents, and decodes them."""
    vae = _autoencoder(_VAE.name)
    cell = _latent_cell(vae)
    margins = (0, -image.width % cell, 0, -image.height % cell)
    pixels = functional.pad(2 * to_tensor(image) - 1, margins, "replicate").to(vae.device)
    # bf16 is four times as fast, and 53 dB from fp32. Some autoencoders overflow in fp16.
    has_bf16 = fastest_precision(vae.device)[0] == "bf16"
    with torch.autocast(vae.device.type, torch.bfloat16) if has_bf16 else nullcontext():
        decoded = vae.decode(vae.encode(pixels).latent_dist.mode()).sample
    return to_images(decoded[..., : image.height, : image.width].float() / 2 + 0.5)[0]


@cache
def _lpips_net(name: str, device: torch.device) -> Any:
    with _opened(_VGG, name) as folder, torch.random.fork_rng([]):
        from lpips import LPIPS

        # It would fetch VGG-16 from torchvision's own host, by a keyword that is deprecated.
        with warnings.catch_warnings(action="ignore"):
            net = LPIPS(net="vgg", pnet_rand=True, verbose=False)
        with safe_open(folder / _VGG.files[0], "pt") as file:
            # Its slices keep the layers' numbers, as in slice2.5.weight.
            names = {key: f"features.{key.partition('.')[2]}" for key in net.net.state_dict()}
            net.net.load_state_dict({key: file.get_tensor(x) for key, x in names.items()})
    return net.to(device).eval().requires_grad_(False)


@cache
def _autoencoder(name: str) -> Any:
    with _opened(_VAE, name) as folder, torch.random.fork_rng([]):
        from diffusers import AutoencoderKL

        vae = AutoencoderKL.from_pretrained(folder, use_safetensors=True, low_cpu_mem_usage=False)
    use_channels_last(vae)
    vae.enable_tiling()
    vae.tile_latent_min_size = _VAE_TILE // _latent_cell(vae)
    vae.tile_sample_min_size = _VAE_TILE
    return vae.to(pick_device("auto"))


def _latent_cell(vae: Any) -> int:
    """Returns a latent's side in pixels."""
    return 1 << (len(vae.config.block_out_channels) - 1)


@contextmanager
def _opened(source: Source, name: str) -> Iterator[Path]:
    """Gives the folder with the source's files. `name` is a folder, or a repository on the hub."""
    require(source.extra, source.extra, source.library, "huggingface_hub")
    folder = Path(name) if os.path.isdir(name) else _downloaded(source, name)
    try:
        yield folder
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _cannot_load(source, name, error) from None


def _downloaded(source: Source, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    revision = source.revision if name == source.default else None
    try:
        paths = [hf_hub_download(name, file, revision=revision) for file in source.files]
    except Exception as error:  # The hub lets its HTTP library's errors through, such as a proxy's.
        raise _cannot_load(source, name, error) from None
    return Path(paths[0]).parent


def _cannot_load(source: Source, name: str, error: Exception) -> InputError:
    first_sentence = str(error).strip().partition("\n")[0].partition(". ")[0]
    download = f"hf download {source.default} {' '.join(source.files)} --revision {source.revision}"
    return InputError(
        f"{source.extra} cannot load its weights from {name} ({type(error).__name__}: "
        f"{first_sentence}). Where there is a network, run `{download} --local-dir FOLDER`; "
        f"then set {source.variable}=FOLDER"
    )
