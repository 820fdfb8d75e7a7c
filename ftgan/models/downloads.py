"""Other people's weights: where they are kept, and fetching them from their makers."""

import bz2
import hashlib
import http.client
import logging
import os
import shutil
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from ftgan.errors import ModelFileError
from ftgan.files.writing import replacing

log = logging.getLogger(__name__)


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
        packed = self.url.endswith(".bz2")
        try:
            with replacing(self.path) as partial, urllib.request.urlopen(self.url, timeout=30) as response:
                if response.headers.get_content_type() == "text/html":
                    raise OSError("a web page came in its place")
                with partial.open("wb") as file:
                    shutil.copyfileobj(bz2.open(response) if packed else response, file)  # noqa: SIM115
                if response.length:
                    raise OSError("the download was cut off")
                if not self.intact(partial):
                    raise OSError("its checksum is wrong")
        except (OSError, EOFError, http.client.HTTPException) as error:
            raise ModelFileError(
                f"Could not download {self.url} ({getattr(error, 'reason', error)}). Get it another way, "
                f"{'unpack it, ' if packed else ''}and put {self.path.name} in {self.path.parent}."
            ) from error
        return self.path


_FACENET = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"
_DLIB = "https://github.com/davisking/dlib-models/raw/master"

# The files of each recogniser.
DOWNLOADS = {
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
