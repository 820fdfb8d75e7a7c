"""The one weights format: safetensors, with all that is needed to rebuild the network as metadata."""

import hashlib
import json
import pickle
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from alignment.animals import AnimalArchitecture, AnimalClassifier
from alignment.covers import CoverArchitecture, CoverNetwork
from alignment.detection.aligner import AlignerArchitecture, BoxAligner
from alignment.geometry import boxes
from alignment.geometry.frames import PORTRAIT
from alignment.head.face3d import Face3D, Face3DArchitecture
from alignment.keypoints.hourglass import Hourglass
from alignment.keypoints.masks import MaskArchitecture, MaskNetwork
from alignment.keypoints.network import KeypointArchitecture, KeypointNetwork
from alignment.keypoints.regressors import Regressor
from alignment.quality import QualityArchitecture, QualityNetwork
from ftgan.errors import FtganError, ModelFileError
from ftgan.files.writing import replacing
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.uninitialized import Uninitialized
from ftgan.runtime.settings import with_values
from recognition.deepface import DeepFace, DeepFaceArchitecture
from recognition.fingerprint import Signature

# Of each kind of file, so that a change to one leaves the others readable by earlier releases.
FORMAT_VERSIONS = {
    "aligner": 1,
    "keypoints": 1,
    "face3d": 1,
    "masks": 2,
    "covers": 1,
    "animals": 1,
    "quality": 1,
    "frontalizer": 3,
    "deepface": 1,
    "checkpoint": 1,
}
BUNDLED = Path(__file__).parents[2] / "weights"
_LOSS_RECOGNIZERS = "loss_recognizers"
# These networks lose nothing that matters at a byte for each weight, which keeps the package small.
_STORED_IN_BYTES = (MaskNetwork, AnimalClassifier)
_FEWEST_WEIGHTS_IN_BYTES, _SCALES = 10_000, ".scales"

# What torch raises on loading other people's weights from a file that holds something else.
BAD_WEIGHTS = (
    RuntimeError, pickle.UnpicklingError, EOFError, AttributeError, LookupError, TypeError, OSError, ValueError
)  # fmt: skip


def build_keypoint_network(architecture: KeypointArchitecture) -> KeypointNetwork:
    return Hourglass(architecture) if architecture.design == "hourglass" else Regressor(architecture)


# For each network: its kind, as `ftgan train` names it, its default architecture, and what builds it from one.
_KINDS: dict[type[nn.Module], tuple[str, Any, Callable[..., Any]]] = {
    BoxAligner: ("aligner", AlignerArchitecture(), BoxAligner),
    KeypointNetwork: ("keypoints", KeypointArchitecture(), build_keypoint_network),
    Face3D: ("face3d", Face3DArchitecture(), Face3D),
    MaskNetwork: ("masks", MaskArchitecture(), MaskNetwork),
    QualityNetwork: ("quality", QualityArchitecture(), QualityNetwork),
    CoverNetwork: ("covers", CoverArchitecture(), CoverNetwork),
    AnimalClassifier: ("animals", AnimalArchitecture(), AnimalClassifier),
    Generator: ("frontalizer", GeneratorArchitecture(), Generator),
    DeepFace: ("deepface", DeepFaceArchitecture(), DeepFace),
}
_GEOMETRY = {
    "box_width_in_eye_mouth": boxes.WIDTH_IN_EYE_MOUTH,
    "box_centre_below_eyes": boxes.CENTRE_BELOW_EYES,
}

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Model(Generic[Network]):
    network: Network
    people: frozenset[str]
    """Everyone it was trained on, as `dataset/person`, earlier stages included."""
    digest: str
    """Names these weights and this architecture, whatever the file is called."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """All of the file's metadata."""

    @property
    def loss_recognizers(self) -> list[Signature]:
        """The recognisers that were in its losses, those of earlier runs included."""
        return [Signature(**one) for one in json.loads(self.notes.get(_LOSS_RECOGNIZERS, "[]"))]


def loss_recognizers_note(signatures: Iterable[Signature]) -> dict[str, str]:
    """For `save_model`. Each recogniser is listed once."""
    distinct: list[Signature] = []
    for signature in signatures:
        if not any(map(signature.matches, distinct)):
            distinct.append(signature)
    return {_LOSS_RECOGNIZERS: json.dumps(list(map(asdict, distinct)))} if distinct else {}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(packed, {"format_version": str(FORMAT_VERSIONS[metadata["kind"]]), **metadata}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and metadata of an ftgan file of this kind."""
    if not path.is_file():
        hint = " Give the model.safetensors inside it." if path.is_dir() else ""
        raise ModelFileError(f"{path} is not a file.{hint}")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copies, since Windows lets nobody replace a file that is still mapped.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ModelFileError(f"{path} is damaged, or is not a safetensors file ({error}).") from None
    version = metadata.get("format_version", "")
    if not version.isdecimal():
        raise ModelFileError(f"{path} is another program's model: ftgan did not write it.")
    if int(version) > FORMAT_VERSIONS.get(metadata.get("kind", ""), 0):
        raise ModelFileError(f"{path} is from a newer version of ftgan (format {version}). Upgrade ftgan to read it.")
    if metadata.get("kind") != kind:
        raise ModelFileError(f"{path} is of another kind: '{metadata.get('kind')}', where '{kind}' is needed.")
    return tensors, metadata


def save_model(path: Path, network: nn.Module, people: Iterable[str], credit: str = "", **notes: str) -> None:
    # Convolution kernels are nearly all of the size, and lose nothing that matters at half precision.
    tensors = {name: value.half() if value.ndim == 4 else value for name, value in network.state_dict().items()}
    if isinstance(network, _STORED_IN_BYTES):
        tensors = _in_bytes(tensors)
    architecture: Any = network.architecture
    frame = network.frame if isinstance(network, Generator) else PORTRAIT
    metadata = {
        "kind": next(kind for base, (kind, *_) in _KINDS.items() if isinstance(network, base)),
        "architecture": json.dumps(asdict(architecture)),
        "geometry": json.dumps(_GEOMETRY | {"portrait": asdict(frame)}),
        "people": json.dumps(sorted(people)),
        "credit": credit,
        **notes,
    }
    write_tensors(path, tensors, metadata | {"digest": weights_digest(tensors, metadata["architecture"])})


def _in_bytes(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each large kernel or matrix as int8, beside a scale for each of its output channels."""
    stored = dict(tensors)
    for name, value in tensors.items():
        if value.ndim > 1 and value.numel() >= _FEWEST_WEIGHTS_IN_BYTES:
            scales = value.float().abs().amax(list(range(1, value.ndim)), keepdim=True).clamp(min=1e-12) / 127
            stored[name], stored[name + _SCALES] = (value / scales).round().to(torch.int8), scales
    return stored


def _from_bytes(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: value * stored[name + _SCALES] if value.dtype == torch.int8 else value
        for name, value in stored.items()
        if not name.endswith(_SCALES)
    }


def model_name(path: Path) -> str:
    """What results call a model: its run's name, or else its file's."""
    return path.resolve().parent.name if path.stem == "model" else path.stem


def bundled_path(network_type: type[nn.Module]) -> Path:
    return BUNDLED / f"{_KINDS[network_type][0]}.safetensors"


def load_model(network_type: type[Network], path: Path | None = None) -> Model[Network]:
    """A frozen network on the CPU, from `path` or else the bundled file."""
    kind, default, build = _KINDS[network_type]
    path = path or bundled_path(network_type)
    tensors, metadata = read_tensors(path, kind)
    try:
        if weights_digest(tensors, metadata["architecture"]) != metadata["digest"]:
            raise ValueError("its weights fail their checksum")
        geometry = json.loads(metadata["geometry"])
        frame = with_values(PORTRAIT, geometry.pop("portrait"))
        if geometry != _GEOMETRY:
            raise ValueError("its crop geometry is unknown")
        architecture = with_values(default, json.loads(metadata["architecture"]))
        with torch.random.fork_rng(devices=[]), Uninitialized():
            network = build(architecture, frame) if network_type is Generator else build(architecture)
        network.load_state_dict(_from_bytes(tensors))
        people = frozenset(json.loads(metadata["people"]))
    except (KeyError, ValueError, RuntimeError, FtganError) as error:
        raise ModelFileError(f"{path} is damaged: {str(error).splitlines()[0]}") from None
    return Model(channels_last(network).eval().requires_grad_(False), people, metadata["digest"], metadata)


def channels_last(network: Network) -> Network:
    return network.to(memory_format=torch.channels_last)


def weights_digest(tensors: Mapping[str, Tensor], architecture: str) -> str:
    digest = hashlib.sha256(architecture.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].detach().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
