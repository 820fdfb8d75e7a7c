"""Networks with ImageNet weights. Only training needs them."""

from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torchvision.models import MobileNetV3, vgg

from alignment.backbones.mobilenet import MobileNetTrunk
from alignment.backbones.resnet import ResNetTrunk, read_layers
from ftgan.errors import ModelFileError
from ftgan.models.storage.downloads import MOBILENET_LARGE, MOBILENET_SMALL, RESNET18, VGG16

# The places of relu2_2, relu3_3 and relu4_2.
_VGG_LAYERS_READ = (8, 15, 20)
_TIMM_PARTS = ("conv_stem", "bn1", "blocks", "conv_head", "classifier")
_TIMM_FIRST_BLOCK = ("conv_dw", "bn1", "conv_reduce", "conv_expand", "conv_pw", "bn2")
_TIMM_BLOCK = ("conv", "conv_pw", "bn1", "conv_dw", "bn2", "conv_reduce", "conv_expand", "conv_pwl", "bn3")
_PARAMETERS = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")


class VggTrunk(nn.Module):
    """VGG-16's first layers, under torchvision's parameter names. They keep finer shapes than a ResNet's."""

    def __init__(self) -> None:
        super().__init__()
        self.features = vgg.make_layers(vgg.cfgs["D"])[: _VGG_LAYERS_READ[-1] + 1]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        return read_layers(self.features, pictures, _VGG_LAYERS_READ)


_DOWNLOADS = {ResNetTrunk: RESNET18, VggTrunk: VGG16, MobileNetTrunk: MOBILENET_LARGE, MobileNetV3: MOBILENET_SMALL}


def load_imagenet(network: ResNetTrunk | VggTrunk | MobileNetTrunk | MobileNetV3) -> None:
    """A MobileNetV3 is the small one."""
    path = _DOWNLOADS[type(network)].fetch()
    try:
        with safe_open(path, "pt") as file:
            own, stored = network.state_dict(), list(file.keys())
            is_mobilenet = isinstance(network, MobileNetTrunk | MobileNetV3)
            names = sorted(stored, key=_place_in_mobilenet)[: len(own)] if is_mobilenet else list(own)
            pairs = zip(own.items(), map(file.get_tensor, names), strict=True)
            network.load_state_dict({name: weights.view_as(like) for (name, like), weights in pairs})
    except (SafetensorError, RuntimeError, LookupError, ValueError):
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None


def _place_in_mobilenet(name: str) -> tuple[int, ...]:
    """timm names a MobileNet's weights otherwise than torchvision does, but runs them in the same order."""
    *path, parameter = name.split(".")
    if path[0] != "blocks":
        return _TIMM_PARTS.index(path[0]), _PARAMETERS.index(parameter)
    stage, block, layer = int(path[1]), int(path[2]), path[-1]
    layers = _TIMM_FIRST_BLOCK if stage == 0 else _TIMM_BLOCK
    return _TIMM_PARTS.index("blocks"), stage, block, layers.index(layer), _PARAMETERS.index(parameter)
