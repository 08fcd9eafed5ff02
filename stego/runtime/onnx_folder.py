"""An ONNX folder: its files, and the description that each graph carries in its metadata."""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from stego.errors import InputError
from stego.runtime.contract import Contract
from stego.version import __version__

FORMAT_VERSION = 4
METADATA_KEY = "stego"
WHOLE_NETS = ("hnet", "rnet")
STAGE_FOLDER = "stages"

# What the two whole nets can do alone.
_WITHOUT_STAGES = {"picture-1": "picture-1-whole-nets", "message-1": None}


def file_name(stage: str) -> str:
    return f"{stage}.onnx" if stage in WHOLE_NETS else f"{STAGE_FOLDER}/{stage}.onnx"


def is_onnx_folder(path: Path) -> bool:
    return any(os.path.isfile(path / file_name(net)) for net in WHOLE_NETS)


@dataclass(frozen=True)
class Description:
    model_sha256: str | None
    hnet: Contract
    rnet: Contract
    stages: list[str] = field(default_factory=list)
    """Those of the family, besides the two whole nets."""
    constants: dict[str, Any] = field(default_factory=dict)

    def without_stages(self) -> "Description":
        if (own := self.rnet.format) not in _WITHOUT_STAGES:
            raise InputError(
                f"a {own} model does not work without its folder {STAGE_FOLDER}/; copy that too, "
                "or export the model again"
            )
        return replace(self, rnet=replace(self.rnet, format=_WITHOUT_STAGES[own]), stages=[])

    def to_json(self) -> str:
        # Programs that run the graphs themselves read these.
        summary = {
            "hnet_multiple": self.hnet.size_multiple,
            "rnet_multiple": self.rnet.size_multiple,
            "min_side": self.hnet.min_side,
            "bits": self.rnet.bits,
            "carriers": self.constants.get("carriers", 0),
            "fingerprint": self.constants.get("fingerprint", ""),
        }
        version, fields = FORMAT_VERSION, asdict(self)
        # Version 4 only adds `secrets`. Without that, older releases can read the folder too.
        if self.rnet.secrets == 1:
            version = 3
            for net in WHOLE_NETS:
                del fields[net]["secrets"]
        return json.dumps({"version": version, "written_by": __version__, **summary, **fields})

    @classmethod
    def from_json(cls, text: str) -> "Description":
        try:
            fields = json.loads(text)
            if fields["version"] == 1:
                return cls._from_version_1(fields)
            if fields["version"] <= FORMAT_VERSION:
                for net in (fields[net] for net in WHOLE_NETS if fields["version"] == 2):
                    family = net.pop("coder")
                    net["format"] = family and f"{'picture' if family == 'lattice' else family}-1"
                hnet, rnet = (Contract(**fields[net]) for net in WHOLE_NETS)
                stages, constants = list(map(str, fields["stages"])), dict(fields["constants"])
                return cls(fields["model_sha256"], hnet, rnet, stages, constants)
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise InputError("it was not written by `stego export onnx`") from None
        raise InputError(
            f"it has format version {fields['version']}, and this stego reads up to "
            f"{FORMAT_VERSION}; upgrade stego"
        )

    @classmethod
    def _from_version_1(cls, fields: dict[str, Any]) -> "Description":
        """Upgrades version 1, which had the summary alone. Carriers meant lattice nets."""
        format = _WITHOUT_STAGES["picture-1"] if fields["carriers"] else None
        # Nets of bits may be a message model's, which `without_stages` leaves in this state too.
        hnet_format = "message-1" if fields["bits"] else format
        return cls(
            fields["model_sha256"],
            Contract(fields["hnet_multiple"], fields["min_side"], format=hnet_format),
            Contract(fields["rnet_multiple"], bits=fields["bits"], format=format),
            constants={name: fields[name] for name in ("carriers", "fingerprint")},
        )
