"""A recogniser's network as a list of layers, each of which can also pass a gradient back.

The backward pass is written in forward operations. That is faster than autograd, most of all for a PReLU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Times this, all but the very smallest of positive values are over 1.
_STEEP = 1e6


class Layer(nn.Module):
    def forward_and_keep(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Its output, and what `backward` will need. For most layers that is their input, for its shape."""
        return self(*inputs), inputs[0]

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        """The gradient at its input, from that at its output."""
        raise NotImplementedError


class Convolution(Layer):
    def __init__(self, kernel: Tensor, bias: Tensor | None, stride: int, padding: int, groups: int) -> None:
        super().__init__()
        self.stride, self.padding, self.groups = stride, padding, groups
        transposed = kernel.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2, 3)
        self.kernel, self.transposed = nn.Buffer(kernel), nn.Buffer(transposed.contiguous())
        self.bias = None if bias is None else nn.Buffer(bias)

    def forward(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps, self.kernel, self.bias, self.stride, self.padding, groups=self.groups)

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        if self.stride > 1:
            return self._backward_strided(gradient, kept)
        return F.conv2d(gradient, self.transposed, padding=self.kernel.shape[2] - 1 - self.padding, groups=self.groups)

    def _backward_strided(self, gradient: Tensor, kept: Tensor) -> Tensor:
        unread = (int(kept.shape[2]) + 2 * self.padding - self.kernel.shape[2]) % self.stride
        return F.conv_transpose2d(gradient, self.kernel, None, self.stride, self.padding, unread, self.groups)


class Rectifier(Layer):
    """A PReLU. With slopes of 0, a ReLU."""

    def __init__(self, slopes: Tensor) -> None:
        super().__init__()
        self.slopes = nn.Buffer(slopes.flatten())

    def forward(self, maps: Tensor) -> Tensor:
        return F.prelu(maps, self.slopes)

    def forward_and_keep(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """It keeps its gain at each place: 1 above zero, and else the slope."""
        (maps,) = inputs
        slopes = self.slopes.expand(maps.shape[1])
        above_zero = _scaled(maps, torch.full_like(slopes, _STEEP)).clamp(0, 1)
        gains = _scaled(above_zero, 1 - slopes, slopes)
        return maps * gains, gains

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        return gradient * kept


class Scaling(Layer):
    """A factor and an offset for each channel, or for all: a batch norm, or arithmetic with a constant."""

    def __init__(self, factors: Tensor, offsets: Tensor) -> None:
        super().__init__()
        self.factors, self.offsets = nn.Buffer(factors.flatten()), nn.Buffer(offsets.flatten())

    def forward(self, maps: Tensor) -> Tensor:
        return maps * _per_channel(self.factors, maps) + _per_channel(self.offsets, maps)

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        return gradient * _per_channel(self.factors, kept)


class Dense(Layer):
    def __init__(self, weights: Tensor, bias: Tensor | None) -> None:
        """`weights` are (outputs, inputs)."""
        super().__init__()
        self.weights, self.bias = nn.Buffer(weights), None if bias is None else nn.Buffer(bias)

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weights, self.bias)

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        return gradient @ self.weights


class Flatten(Layer):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.flatten(1)

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        return _channels_last(gradient.reshape(kept.shape))


class Sum(Layer):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def backward(self, gradient: Tensor, kept: Tensor) -> Tensor:
        return gradient


class Node(NamedTuple):
    layer: Layer
    inputs: tuple[int, ...]
    """Which values it reads: 0 is the network's input, and k the output of the k-th node."""


class LayeredNetwork(nn.Module):
    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__()
        self.layers, self.nodes = nn.ModuleList(node.layer for node in nodes), list(nodes)

    def forward(self, crops: Tensor) -> Tensor:
        """Embeddings (n, d) of unit length."""
        values = [_channels_last(crops)]
        for layer, inputs in self.nodes:
            values.append(layer(*(values[place] for place in inputs)))
        return F.normalize(values[-1].float())

    def gradient(self, crops: Tensor, targets: Tensor) -> Tensor:
        """That of each crop's cosine with its target (n, d), up to a positive factor for each crop."""
        values, kept = [_channels_last(crops)], []
        for layer, inputs in self.nodes:
            output, for_backward = layer.forward_and_keep(*(values[place] for place in inputs))
            values.append(output)
            kept.append(for_backward)
        seen = F.normalize(values[-1].float())
        gradients = {len(self.nodes): targets - (targets * seen).sum(1, keepdim=True) * seen}
        for number, (layer, inputs) in reversed(list(enumerate(self.nodes, 1))):
            passed_back = layer.backward(gradients.pop(number), kept.pop())
            for place in inputs:
                gradients[place] = gradients[place] + passed_back if place in gradients else passed_back
        return gradients[0].float()


def _scaled(maps: Tensor, factors: Tensor, offsets: Tensor | None = None) -> Tensor:
    """Each channel times its factor, plus its offset. As a convolution, ONNX Runtime keeps it in its fast layout."""
    if maps.ndim == 4:
        return F.conv2d(maps, factors.view(-1, 1, 1, 1), offsets, groups=len(factors))
    return maps * factors if offsets is None else maps * factors + offsets


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, 1, 1) if like.ndim == 4 else values


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last) if maps.ndim == 4 else maps
