"""Networks with ImageNet weights. Only training needs them."""

from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torchvision.models import vgg

from alignment.keypoints.resnet import ResNetTrunk, imagenet_input
from ftgan.errors import ModelFileError
from ftgan.models.downloads import RESNET18, VGG16

# The places of relu2_2, relu3_3 and relu4_2.
_VGG_LAYERS_READ = (8, 15, 20)


class VggTrunk(nn.Module):
    """VGG-16's first layers, under torchvision's parameter names. They keep finer shapes than a ResNet's."""

    def __init__(self) -> None:
        super().__init__()
        self.features = vgg.make_layers(vgg.cfgs["D"])[: _VGG_LAYERS_READ[-1] + 1]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps, read = imagenet_input(pictures), []
        for place, layer in enumerate(self.features):
            maps = layer(maps)
            read += [maps] * (place in _VGG_LAYERS_READ)
        return read


def load_imagenet(trunk: ResNetTrunk | VggTrunk) -> None:
    path = (VGG16 if isinstance(trunk, VggTrunk) else RESNET18).fetch()
    try:
        with safe_open(path, "pt") as weights:
            trunk.load_state_dict({name: weights.get_tensor(name) for name in trunk.state_dict()})
    except (SafetensorError, RuntimeError):
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None
