"""ImageNet weights for the ResNet-18 trunk. Only training needs them."""

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from alignment.keypoints.resnet import ResNetTrunk
from ftgan.errors import FtganError, ModelFileError
from ftgan.models.downloads import model_folder

REPOSITORY = "timm/resnet18.a1_in1k"
LOCAL_NAME = "resnet18.a1_in1k.safetensors"


def load_imagenet(trunk: ResNetTrunk) -> None:
    local = model_folder() / LOCAL_NAME
    try:
        path = local if local.exists() else hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError as error:
        raise FtganError(
            f"Could not download https://huggingface.co/{REPOSITORY} ({type(error).__name__}). "
            f"Get its model.safetensors another way, and save it as {local}."
        ) from error
    try:
        weights = load_file(path)
        trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
    except (SafetensorError, KeyError, RuntimeError):
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None
