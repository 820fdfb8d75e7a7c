"""Keypoint labels in every format."""

import numpy as np
import pytest
import torch
from labelled_faces import table

from ftgan import FtganError
from ftgan.data.landmarks import read_labelled
from ftgan.files import tables


def test_every_format_gives_the_same_pixels(w300, imm, points):
    (w300 / "labels.csv").write_text(table(points, 68))
    for source, count in ((w300, 68), (w300 / "labels.csv", 68), (imm, 58)):
        photos, labels = read_labelled([source])
        assert np.allclose([labels.points[p.path] for p in photos], [own[:count] for own in points.values()], atol=1e-3)
    assert [photo.person for photo in photos] == ["imm/01", "imm/01", "imm/02", "imm/02"]


def test_labels_as_excel_and_notepad_save_them_read_the_same(w300, points):
    (w300 / "labels.csv").write_text(table(points, 5))
    clean = [read_labelled([source])[1].points for source in (w300, w300 / "labels.csv")]
    saved = table(points, 5, ";").replace(".", ",").replace(",jpg", ".jpg").replace("image;x0", "Image;X0") + ";;;\n"
    (w300 / "labels.csv").write_text(saved)
    for file in [w300 / "labels.csv", *w300.glob("*.pts")]:
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    for source, wanted in zip((w300, w300 / "labels.csv"), clean, strict=True):
        torch.testing.assert_close(list(read_labelled([source])[1].points.values()), list(wanted.values()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 1\nn_points: 68\n{\n1 2\n}", "holds 1 point, but gives their number as '68'"),
        ("version: 1\nn_points: 1\n{\n1 2\n}", "same number of points"),
        ("n_points: 1\n{\n1 nan\n}", "line 3: 'y' must be a number"),
        ("", "holds 0 points"),
    ],
)
def test_a_bad_label_file_is_named_with_its_fault(w300, text, cause):
    (w300 / "a_front.pts").write_text(text)
    with pytest.raises(FtganError, match=cause) as error:
        read_labelled([w300])
    assert "a_front" in str(error.value)


def test_a_table_with_a_gap_or_two_answers_is_refused(w300, points):
    text = table(points, 3)
    for bad, cause in ((text.replace("y2", "z2"), "header row"), (text + "a_front.jpg,1,2,3,4,5,6", "listed earlier")):
        (w300 / "labels.csv").write_text(bad)
        with pytest.raises(FtganError, match=cause):
            read_labelled([w300 / "labels.csv"])


def test_a_table_is_read_once(w300, points, monkeypatch):
    (w300 / "labels.csv").write_text(table(points, 68))
    files, read = [], tables.read_text
    monkeypatch.setattr(tables, "read_text", lambda path: files.append(path.name) or read(path))
    assert len(read_labelled([w300 / "labels.csv"])[0]) == 4
    assert files == ["labels.csv"]
