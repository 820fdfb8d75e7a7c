"""Making small videos for tests."""

import av
import numpy as np
from conftest import DEMO
from PIL import Image

from ftgan.files.images import load_image

RATE = 12


def demo(*names):
    return [load_image(DEMO / f"{name}.jpg").crop((0, 0, 300, 280)) for name in names]


def shot(picture, seconds):
    """The picture sways a little while it is shown."""
    shifts = 6 * np.sin(np.arange(round(seconds * RATE)) / 6)
    return [picture.transform(picture.size, Image.Transform.AFFINE, (1, 0, shift, 0, 1, 0), 2) for shift in shifts]


def shots(pictures, seconds_each):
    return [frame for picture in pictures for frame in shot(picture, seconds_each)]


def dissolved(first, second, seconds):
    """Two shots, of which the first's last frames fade into the second's first."""
    count = round(seconds * RATE)
    fading = [Image.blend(first[k - count], second[k], (k + 1) / (count + 1)) for k in range(count)]
    return [*first[:-count], *fading, *second[count:]]


def write_clip(path, frames, codec="libx264", pixel_format="yuv420p", prepare=None, sound_s=0, **options):
    """Frames are pictures or PyAV's. `prepare` is given the container and the stream before anything is written."""
    frames = [av.VideoFrame.from_image(one) if isinstance(one, Image.Image) else one for one in frames]
    with av.open(path, "w") as container:
        options = {"b": "2M", "g": "6"} | ({"preset": "ultrafast"} if codec == "libx264" else {}) | options
        stream = container.add_stream(codec, RATE, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = frames[0].width, frames[0].height, pixel_format
        sound_codec = "wmav2" if codec == "wmv2" else "aac"
        sound = container.add_stream(sound_codec, 16000, layout="mono", bit_rate=32000) if sound_s else None
        if prepare:
            prepare(container, stream)
        for number, frame in enumerate(frames):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000 * sound_s), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 16000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    return path
