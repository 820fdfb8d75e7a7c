"""Other people's weights: where they are kept, and fetching them from their makers."""

import hashlib
import logging
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ftgan.errors import ModelFileError
from ftgan.files.writing import replacing

log = logging.getLogger(__name__)

# How long a server may stay silent.
TIMEOUT_S = 30


def model_folder() -> Path:
    return Path(os.environ.get("FTGAN_MODELS") or user_cache_path("ftgan")).expanduser()


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str | None = None
    """Of the unpacked file."""

    @property
    def path(self) -> Path:
        return model_folder() / self.url.rsplit("/", 1)[1].removesuffix(".bz2")

    def intact(self, path: Path) -> bool:
        if self.sha256 is None:
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def fetch(self) -> Path:
        """The file, downloaded first if it isn't there. A failed download leaves nothing."""
        if self.path.exists():
            return self.path
        log.info(f"Downloading {self.url}")
        with replacing(self.path) as partial, tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            try:
                file = self._retrieve(scratch)
            except Exception as error:  # Each HTTP library has errors of its own.
                raise self._failure(_cause(error)) from error
            if not self.intact(file):
                raise self._failure("its checksum is wrong")
            shutil.copyfile(file, partial)
        return self.path

    @property
    def _packed(self) -> bool:
        return self.url.endswith(".bz2")

    def _retrieve(self, folder: str) -> Path:
        import pooch

        pooch.get_logger().setLevel(logging.WARNING)
        unpack = pooch.Decompress("bzip2") if self._packed else None
        return Path(pooch.retrieve(self.url, None, "download", folder, unpack, self._download))

    def _download(self, url: str, file: Any, pooch: Any, check_only: bool | None = None) -> None:
        """One of pooch's downloaders."""
        from pooch import HTTPDownloader

        HTTPDownloader(timeout=TIMEOUT_S, hooks={"response": _refuse_web_page})(url, file, pooch)

    def _failure(self, cause: str) -> ModelFileError:
        return ModelFileError(
            f"Could not download {self.url} ({cause}). Try again, or get it another way, "
            f"{'unpack it, ' if self._packed else ''}and put it in {self.path.parent} as {self.path.name}."
        )


@dataclass(frozen=True)
class HubDownload(Download):
    """A model's weights at huggingface.co/OWNER/MODEL. The hub's own client heeds its cache and the HF_* variables."""

    @property
    def path(self) -> Path:
        return model_folder() / f"{self.url.rsplit('/', 1)[1]}.safetensors"

    def _download(self, url: str, file: Any, pooch: Any, check_only: bool | None = None) -> None:
        from huggingface_hub import hf_hub_download

        # It would warn of every retry.
        logging.getLogger("huggingface_hub.file_download").setLevel(logging.ERROR)
        shutil.copyfile(hf_hub_download(url.split("/", 3)[3], "model.safetensors"), file)


def _refuse_web_page(response: Any, **_: object) -> None:
    """A captive portal answers every address with its own page."""
    if response.status_code == 200 and response.headers.get("Content-Type", "").startswith("text/html"):
        raise OSError("a web page came in its place")


def _cause(error: BaseException) -> str:
    """In one line, from the innermost error: the ones around it repeat the address."""
    chain = [error]
    while inner := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(inner)
    cause = " ".join(str(chain[-1]).split()) or type(chain[-1]).__name__
    return f"at the proxy: {cause}" if any(type(one).__name__ == "ProxyError" for one in chain) else cause


_FACENET = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"
_DLIB = "https://github.com/davisking/dlib-models/raw/master"
_ESP_DL = "https://github.com/espressif/esp-dl/raw/12c0616de145b704e1149c474b9a1e852e631d67"
_SFACE = "https://huggingface.co/opencv/face_recognition_sface/resolve/main"

# The files of each recogniser.
DOWNLOADS = {
    "mobilefacenet": [
        Download(
            f"{_ESP_DL}/models/human_face_recognition/models/p4/human_face_feat_mbf_s8_v1.espdl",
            "0cd2629f7111b821f419531d0d3ff33d81018391fa57039acd1022a4531cfd48",
        )
    ],
    "sface": [
        Download(
            f"{_SFACE}/face_recognition_sface_2021dec_int8bq.onnx",
            "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        )
    ],
    "facenet": [Download(f"{_FACENET}/20180408-102900-casia-webface.pt")],
    "facenet-vggface2": [
        Download(
            f"{_FACENET}/20180402-114759-vggface2.pt",
            "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
        )
    ],
    "dlib": [
        Download(
            f"{_DLIB}/dlib_face_recognition_resnet_model_v1.dat.bz2",
            "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
        ),
        Download(
            f"{_DLIB}/shape_predictor_5_face_landmarks.dat.bz2",
            "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
        ),
    ],
}
FAN_WEIGHTS = Download("https://www.adrianbulat.com/downloads/python-fan/3DFAN4-7835d9f11d.pth.tar")
RESNET18 = HubDownload("https://huggingface.co/timm/resnet18.a1_in1k")
VGG16 = HubDownload("https://huggingface.co/timm/vgg16.tv_in1k")
MOBILENET_SMALL = HubDownload("https://huggingface.co/timm/mobilenetv3_small_100.lamb_in1k")
MOBILENET_LARGE = HubDownload("https://huggingface.co/timm/mobilenetv3_large_100.ra_in1k")
