"""The generator alone, for a program that finds and warps its faces with ftgan."""

from pathlib import Path

import torch

from ftgan.export.writing import check_name, write_model
from ftgan.models.generators.generator import Generator, Views
from ftgan.models.graphs.exporter import to_onnx
from ftgan.models.storage.weights import load_model

OUTPUT = "frontal"


def export_generator(out: Path, model: Path | None = None) -> None:
    check_name(out)
    loaded = load_model(Generator, model)
    generator = loaded.network.to(memory_format=torch.contiguous_format)
    # With a single face, the exporter would take the batch's size for fixed.
    crop, warp, hidden = (torch.zeros(2, channels, *generator.frame.size) for channels in (3, 3, 1))
    inputs = Views(crop, warp, hidden, torch.zeros(2))._asdict()
    write_model(out, to_onnx(generator, inputs, [OUTPUT], {name: {0: "faces"} for name in inputs}), loaded.digest)
