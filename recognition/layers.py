"""A recogniser's network as a list of layers, each of which can also pass a gradient back.

The backward pass is written in forward operations. That is faster than autograd, most of all for a PReLU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Layer(nn.Module):
    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        """The gradient at its input, from that at its output. `given` is what its input was."""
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

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        if self.stride > 1:
            return self._backward_strided(gradient, given)
        return F.conv2d(gradient, self.transposed, padding=self.kernel.shape[2] - 1 - self.padding, groups=self.groups)

    def _backward_strided(self, gradient: Tensor, given: Tensor) -> Tensor:
        unread = (int(given.shape[2]) + 2 * self.padding - self.kernel.shape[2]) % self.stride
        return F.conv_transpose2d(gradient, self.kernel, None, self.stride, self.padding, unread, self.groups)


class Rectifier(Layer):
    """A PReLU. With slopes of 0, a ReLU."""

    def __init__(self, slopes: Tensor) -> None:
        super().__init__()
        self.slopes = nn.Buffer(slopes.flatten())

    def forward(self, maps: Tensor) -> Tensor:
        return F.prelu(maps, self.slopes)

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        slopes = _per_channel(self.slopes, given).to(gradient.dtype)
        return gradient * torch.addcmul((1 + slopes) / 2, given.sign(), (1 - slopes) / 2)


class Scaling(Layer):
    """A factor and an offset for each channel, or for all: a batch norm, or arithmetic with a constant."""

    def __init__(self, factors: Tensor, offsets: Tensor) -> None:
        super().__init__()
        self.factors, self.offsets = nn.Buffer(factors.flatten()), nn.Buffer(offsets.flatten())

    def forward(self, maps: Tensor) -> Tensor:
        return maps * _per_channel(self.factors, maps) + _per_channel(self.offsets, maps)

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        return gradient * _per_channel(self.factors, given)


class Dense(Layer):
    def __init__(self, weights: Tensor, bias: Tensor | None) -> None:
        """`weights` are (outputs, inputs)."""
        super().__init__()
        self.weights, self.bias = nn.Buffer(weights), None if bias is None else nn.Buffer(bias)

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weights, self.bias)

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        return gradient @ self.weights


class Flatten(Layer):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.flatten(1)

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
        return _channels_last(gradient.reshape(given.shape))


class Sum(Layer):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def backward(self, gradient: Tensor, given: Tensor) -> Tensor:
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
        return F.normalize(self._values(crops)[-1].float())

    def gradient(self, crops: Tensor, targets: Tensor) -> Tensor:
        """That of each crop's cosine with its target (n, d), up to a positive factor for each crop."""
        values = self._values(crops)
        seen = F.normalize(values[-1].float())
        gradients = {len(self.nodes): targets - (targets * seen).sum(1, keepdim=True) * seen}
        for output, (layer, inputs) in reversed(list(enumerate(self.nodes, 1))):
            passed_back = layer.backward(gradients.pop(output), values[inputs[0]])
            for place in inputs:
                gradients[place] = gradients[place] + passed_back if place in gradients else passed_back
        return gradients[0].float()

    def _values(self, crops: Tensor) -> list[Tensor]:
        values = [_channels_last(crops)]
        for layer, inputs in self.nodes:
            values.append(layer(*(values[place] for place in inputs)))
        return values


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, 1, 1) if like.ndim == 4 else values


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last) if maps.ndim == 4 else maps
