"""Dlib's ResNet in torch, read from Dlib's own file. It gives Dlib's numbers, about ten times as fast."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MEAN_RGB, _LEVELS = (122.782, 117.001, 104.298), 256
# For each group of residual blocks: its channels, and how many blocks it has. All but the first halve the maps.
_GROUPS = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))
_EMBEDDING_SIZE = 128


class _Reader:
    """Reads the layers' weights in the order in which they run. The file's checksum is known, and so is its layout."""

    def __init__(self, content: bytes) -> None:
        self._content, self._place = content, 0

    def weights(self, layer_name: bytes, numbers_before: int = 0) -> Tensor:
        """Those of the next layer of this name, as one flat tensor."""
        self._place = self._content.index(layer_name, self._place) + len(layer_name)
        # A tensor starts with its format's version, and the four sides of its shape.
        *_, samples, channels, rows, columns = (self._integer() for _ in range(numbers_before + 5))
        values = np.frombuffer(self._content, "<f4", samples * channels * rows * columns, self._place)
        self._place += values.nbytes
        return torch.tensor(values)

    def _integer(self) -> int:
        """Its length in bytes comes first."""
        start = self._place + 1
        self._place = start + self._content[start - 1]
        return int.from_bytes(self._content[start : self._place], "little")


def _convolution(reader: _Reader, in_channels: int, out_channels: int, kernel: int, stride: int) -> nn.Conv2d:
    """With the affine layer that follows it folded in. Dlib pads only where the stride is 1."""
    weights, (gains, offsets) = reader.weights(b"con_4"), reader.weights(b"affine_").view(2, -1)
    kernels, biases = weights[:-out_channels].view(out_channels, in_channels, kernel, kernel), weights[-out_channels:]
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2 if stride == 1 else 0, device="meta")
    conv.load_state_dict({"weight": kernels * gains.view(-1, 1, 1, 1), "bias": biases * gains + offsets}, assign=True)
    return conv


class _Block(nn.Module):
    def __init__(self, reader: _Reader, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.stride, self.first = stride, _convolution(reader, in_channels, channels, 3, stride)
        self.second = _convolution(reader, channels, channels, 3, 1)

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.second(self.first(maps).relu())
        if self.stride == 1:
            return (maps + branch).relu()
        # The shortcut has fewer channels, and may have one more row and column. Dlib fills both up with zeros.
        shortcut = F.avg_pool2d(maps, 2)
        more_channels, more_pixels = branch.shape[1] - shortcut.shape[1], shortcut.shape[2] - branch.shape[2]
        return (F.pad(shortcut, (0, 0, 0, 0, 0, more_channels)) + F.pad(branch, (0, more_pixels) * 2)).relu()


class DlibNetwork(nn.Module):
    def __init__(self, content: bytes) -> None:
        """`content` is that of dlib_face_recognition_resnet_model_v1.dat."""
        super().__init__()
        reader, channels = _Reader(content), _GROUPS[0][0]
        self.layers = nn.Sequential(_convolution(reader, 3, channels, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2))
        for group, (group_channels, blocks) in enumerate(_GROUPS):
            for block in range(blocks):
                self.layers.append(_Block(reader, channels, group_channels, 2 if group and not block else 1))
                channels = group_channels
        self.projection = nn.Buffer(reader.weights(b"fc_2", numbers_before=2).view(channels, _EMBEDDING_SIZE))
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, chips: Tensor) -> Tensor:
        """Dlib's face chips, uint8 RGB (n, 150, 150, 3), to embeddings (n, 128)."""
        pixels = (chips - torch.tensor(_MEAN_RGB, device=chips.device)) / _LEVELS
        return self.layers(pixels.permute(0, 3, 1, 2)).mean((2, 3)) @ self.projection
