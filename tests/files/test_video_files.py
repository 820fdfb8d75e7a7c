"""Videos as cameras and editors write them."""

import av
import numpy as np
import pytest
from clips import RATE, demo, shot, write_clip
from PIL import Image, ImageOps

from ftgan import UnreadableImageError
from ftgan.files.hdr import HLG, PQ
from ftgan.files.images import load_image
from ftgan.files.video import Clip

ANN, BOB = demo("a_left_quarter", "b_front")
CHEEK = (150, 150, 190, 190)


def read(path):
    clip = Clip(path)
    return list(clip.stills(3)), clip.damage


def levels_off(picture, expected):
    return np.abs(np.array(picture, float) - np.array(expected)).mean()


def test_a_title_in_latin_1_is_no_obstacle(tmp_path):
    def entitle(container, stream):
        container.metadata["title"] = "CafX"

    path = write_clip(tmp_path / "a.avi", [ANN] * 6, "mpeg4", prepare=entitle)
    path.write_bytes(path.read_bytes().replace(b"CafX", "Café".encode("latin-1")))
    assert levels_off(read(path)[0][0].image, ANN) < 4


def test_an_unknown_codec_is_unreadable(tmp_path):
    path = write_clip(tmp_path / "a.avi", [ANN] * 6, "ffv1")
    path.write_bytes(path.read_bytes().replace(b"FFV1", b"QQQQ"))
    with pytest.raises(UnreadableImageError, match="unknown codec"):
        read(path)


def test_ycgco_gives_the_true_colours(tmp_path):
    red, green, blue = np.array(ANN, float).transpose(2, 0, 1)
    planes = np.stack([red + 2 * green + blue, 2 * green - red - blue + 512, 2 * (red - blue) + 512]) / 4
    frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), "yuv444p")
    path = write_clip(tmp_path / "a.mkv", [frame] * 3, pixel_format="yuv444p", colorspace="ycgco", color_range="pc")
    assert levels_off(read(path)[0][0].image, ANN) < 4


def hdr_signal(picture, transfer):
    """In 0..1, with sRGB's white at BT.2408's 203 cd/m²."""
    encoded = np.array(picture) / 255
    light = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    nits = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * ((nits @ [0.2627, 0.678, 0.0593] / 1000 + 1e-9) ** (-0.2 / 1.2))[..., None]
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log((12 * scene - 0.28467).clip(1e-9)) + 0.55991)


@pytest.mark.parametrize(("transfer", "name"), [(HLG, "arib-std-b67"), (PQ, "smpte2084")])
def test_skin_in_an_hdr_video_is_as_in_the_same_scene_without(tmp_path, transfer, name):
    signal = hdr_signal(ANN, transfer)
    luma = signal @ [0.2627, 0.678, 0.0593]
    planes = [
        64 + 876 * luma,
        512 + 896 * (signal[..., 2] - luma) / 1.8814,
        512 + 896 * (signal[..., 0] - luma) / 1.4746,
    ]
    frame = av.VideoFrame(*ANN.size, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(np.pad(values.round(), ((0, 0), (0, plane.line_size // 2 - ANN.width))).astype("<u2"))
    tags = {"color_trc": name, "color_primaries": "bt2020", "colorspace": "bt2020nc"}
    (still, *_), _ = read(write_clip(tmp_path / "a.mov", [frame] * 3, pixel_format="yuv444p10le", **tags))
    assert levels_off(still.image.crop(CHEEK), ANN.crop(CHEEK)) < 5


def test_so_is_skin_in_an_hdr_photo(tmp_path):
    coded = Image.fromarray((255 * hdr_signal(ANN, PQ)).round().astype(np.uint8))
    coded.save(tmp_path / "a.hif", quality=95, transfer_characteristics=PQ, color_primaries=9, matrix_coefficients=9)
    assert levels_off(load_image(tmp_path / "a.hif").crop(CHEEK), ANN.crop(CHEEK)) < 5


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_cover_art_is_not_the_video(tmp_path, suffix):
    with av.open(path := tmp_path / f"a.{suffix}", "w") as container:
        cover, video = container.add_stream("mjpeg", RATE), container.add_stream("mpeg4", RATE, bit_rate=2_000_000)
        cover.cctx.pix_fmt, cover.disposition = "yuvj420p", av.stream.Disposition.attached_pic
        for stream in (cover, video):
            stream.cctx.width, stream.cctx.height = ANN.size
        for stream, pictures in ((cover, [BOB]), (video, [ANN] * 12)):
            for picture in [*pictures, None]:
                container.mux(stream.encode(picture and av.VideoFrame.from_image(picture)))
    stills, _ = read(path)
    assert (len(stills), levels_off(stills[0].image, ANN) < 4) == (3, True)


def test_a_damaged_packet_is_skipped(tmp_path):
    path = write_clip(tmp_path / "a.mp4", shot(ANN, 3))
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][8]
    content = bytearray(path.read_bytes())
    content[start : start + 8] = b"\xff" * 8
    path.write_bytes(content)
    stills, damage = read(path)
    assert (stills[-1].time_s > 2.5, "skipped" in damage) == (True, True)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_and_mirror_flags_are_honoured(tmp_path, degrees, mirrored):
    stored = (ImageOps.mirror(ANN) if mirrored else ANN).rotate(-degrees, expand=True)

    def flag(container, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    assert levels_off(read(write_clip(tmp_path / "a.mov", [stored] * 3, prepare=flag))[0][0].image, ANN) < 4


def test_two_recordings_that_were_joined_are_both_read(tmp_path):
    parts = [write_clip(tmp_path / f"{number}.mts", [picture] * 36) for number, picture in enumerate((ANN, BOB))]
    (tmp_path / "joined.mts").write_bytes(b"".join(part.read_bytes() for part in parts))
    stills, damage = read(tmp_path / "joined.mts")
    assert (len(stills), damage, levels_off(stills[-1].image, BOB) < 4) == (18, "", True)
    assert max(len(still.changes) for still in stills) <= RATE / 3


def test_with_sound_a_cut_off_file_is_noticed_and_a_whole_one_is_not(tmp_path):
    assert read(write_clip(tmp_path / "a.wmv", shot(ANN, 2), "wmv2", sound_s=6))[1] == ""
    whole = write_clip(tmp_path / "a.mkv", shot(ANN, 6), sound_s=6)
    assert read(whole)[1] == ""
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    assert "cut off" in read(whole)[1]
