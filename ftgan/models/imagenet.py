"""ImageNet weights for the ResNet-18 trunk. Only training needs them."""

from safetensors import SafetensorError
from safetensors.torch import load_file

from alignment.keypoints.resnet import ResNetTrunk
from ftgan.errors import ModelFileError
from ftgan.models.downloads import RESNET18


def load_imagenet(trunk: ResNetTrunk) -> None:
    path = RESNET18.fetch()
    try:
        weights = load_file(path)
        trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
    except (SafetensorError, KeyError, RuntimeError):
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None
