"""What an exported graph says of itself, in its metadata."""

import json
from dataclasses import asdict, dataclass

from stego.errors import InputError
from stego.version import __version__

FORMAT_VERSION = 1
METADATA_KEY = "stego"
HNET, RNET = "hnet.onnx", "rnet.onnx"


@dataclass(frozen=True)
class Description:
    model_sha256: str | None
    hnet_multiple: int
    """What the sides of Hnet's pictures must be multiples of."""
    rnet_multiple: int
    min_side: int
    bits: int
    """0 for a model of pictures."""
    carriers: int
    """The columns of a lattice model's layout, and 0 for other models."""
    fingerprint: str
    """It seeds that layout. In hexadecimal."""
    version: int = FORMAT_VERSION
    written_by: str = __version__

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Description":
        try:
            fields = json.loads(text)
            if fields["version"] <= FORMAT_VERSION:
                return cls(**fields)
        except (KeyError, TypeError, ValueError):
            raise InputError("it was not written by `stego export onnx`") from None
        raise InputError(
            f"it has format version {fields['version']}, and this stego reads up to "
            f"{FORMAT_VERSION}; upgrade stego"
        )
