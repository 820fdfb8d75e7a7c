"""Writing an exported model's file."""

from pathlib import Path

import onnx

from ftgan.errors import FtganError
from ftgan.files.writing import write_whole


def check_name(out: Path) -> None:
    if out.suffix.lower() != ".onnx":
        raise FtganError(f"The output must be a file whose name ends in .onnx, not {out}.")


def write_model(out: Path, model: onnx.ModelProto, digest: str) -> None:
    """The `digest` names the weights that it came from."""
    onnx.helper.set_model_props(model, {"digest": digest})
    write_whole(out, model.SerializeToString())
