"""Before-and-after contact sheets, a page at a time."""

import os
from itertools import count
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw

from alignment.geometry.canvas import cut_canvas
from alignment.geometry.frames import CANVAS, PORTRAIT
from ftgan.files.marks import is_marked, save_marked

COLUMNS, ROWS = 4, 10
_SIDE, _GAP, _CAPTION = PORTRAIT.width_px, 12, 20


def before_picture(photo: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    x, y, width, height = box
    return cut_canvas(photo, torch.tensor([x + width / 2, y + height / 2, 0.6 * height]), CANVAS.width_px // _SIDE)


class Sheets:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._pairs: list[Image.Image] = []
        names = (out / ("sheet.png" if page == 1 else f"sheet-{page}.png") for page in count(1))
        self._names = (name for name in names if is_marked(name) or not os.path.lexists(name))
        self.written: list[Path] = []

    def add(self, before: Image.Image, name: str, row: dict[str, Any]) -> None:
        """Add the face of one row of results.csv."""
        pair = Image.new("RGB", (2 * _SIDE, _SIDE + _CAPTION), "white")
        pair.paste(before)
        with Image.open(self._out / row["output"]) as after:
            pair.paste(after, (_SIDE, 0))
        # Pillow's own font has little beyond ASCII.
        caption = f"{row['status']}, yaw {row['yaw']:.0f}: {name}".encode("ascii", "replace").decode()
        ImageDraw.Draw(pair).text((2, _SIDE + 3), caption, fill="black", font_size=12)
        self._pairs.append(pair)
        if len(self._pairs) == COLUMNS * ROWS:
            self._write_page()

    def finish(self) -> None:
        """Write the last page, and remove further ones that an earlier run left."""
        if self._pairs:
            self._write_page()
        while (stale := next(self._names)).exists():
            stale.unlink()

    def _write_page(self) -> None:
        width, height = (side + _GAP for side in self._pairs[0].size)
        columns, rows = min(COLUMNS, len(self._pairs)), -(-len(self._pairs) // COLUMNS)
        page = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
        for i, pair in enumerate(self._pairs):
            page.paste(pair, (_GAP + i % COLUMNS * width, _GAP + i // COLUMNS * height))
        self.written.append(next(self._names))
        save_marked(page, self.written[-1], synthesized=True)
        self._pairs.clear()
