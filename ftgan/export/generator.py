"""`ftgan export`: the generator as one ONNX file."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch

from ftgan.errors import FtganError
from ftgan.files.writing import replacing
from ftgan.models.generators.generator import Generator, Views
from ftgan.models.storage.weights import load_model

OUTPUT = "frontal"
_OLDEST_TORCH = "2.9"


def export_generator(out: Path, model: Path | None = None) -> None:
    if out.suffix.lower() != ".onnx":
        raise FtganError(f"The output must be a file whose name ends in .onnx, not {out}.")
    if not find_spec("onnxscript") or torch.__version__ < _OLDEST_TORCH:
        raise FtganError(
            f"Exporting needs ftgan's extra 'onnx'. Run: pip install onnxscript 'torch>={_OLDEST_TORCH}' torchvision"
        )
    loaded = load_model(Generator, model)
    crop, warp, hidden = (torch.zeros(2, channels, *loaded.network.frame.size) for channels in (3, 3, 1))
    faces = torch.export.Dim("faces")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            loaded.network.to(memory_format=torch.contiguous_format),
            (crop, warp, hidden, torch.zeros(2)),
            input_names=Views._fields,
            output_names=[OUTPUT],
            dynamic_shapes=[{0: faces}] * len(Views._fields),
            dynamo=True,
            verbose=False,
        )
    assert program
    # The exporter notes each operation's place in the source, with the paths of this machine.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props["digest"] = loaded.digest
    with replacing(out) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
