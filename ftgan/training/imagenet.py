"""ImageNet weights for the ResNet-18 trunk. Only training needs them."""

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from alignment.hourglass import ResNetTrunk
from ftgan.errors import FtganError

REPOSITORY = "timm/resnet18.a1_in1k"


def load_imagenet(trunk: ResNetTrunk) -> None:
    try:
        weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise FtganError(
            f"Could not download https://huggingface.co/{REPOSITORY} ({type(error).__name__}). "
            "Without a network, copy it into the Hugging Face cache, $HF_HOME."
        ) from error
    trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
