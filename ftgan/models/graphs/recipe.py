"""How one method of a network is turned into a graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantization:
    """Which of a graph's operators run in int8."""

    operators: tuple[str, ...] = ("Conv", "Relu")
    """By ONNX's names. The others stay in float32."""
    float_layers: tuple[str, ...] = ()
    """So do the layers whose names start with one of these."""
    equalize_channels: bool = False
    """Give each channel its own range. It costs time, and is for convolutions that no batch norm follows."""
    tolerance: float = 0.1
    """If int8 changes the output by more than this share of its spread, the whole graph stays in float32."""


@dataclass(frozen=True)
class Recipe:
    method: str = "forward"
    """It gives one tensor. Each of its arguments has a row for every face, or one row for all."""
    int8: Quantization | None = None
    any_size: bool = False
    """Whether the height and the width of its pictures vary."""
    rows_at_once: int = 1
    """One face at a time keeps its maps in the CPU's cache. A tiny network gains from more."""


# For a network that keeps ImageNet's first layers as they are. Those lose too much in int8.
RESNET_INT8 = Quantization(float_layers=("encoder.conv1", "encoder.layer1", "head"))
