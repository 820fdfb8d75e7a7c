"""Before-and-after contact sheets, a page at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageDraw, ImageOps

from alignment.geometry.canvas import cut_canvas
from alignment.geometry.frames import CANVAS, PORTRAIT
from ftgan.commands.frontalize.ledger import Ledger
from ftgan.files.marks import encode_marked

COLUMNS, ROWS = 4, 10
_SIDE, _GAP, _CAPTION = PORTRAIT.width_px, 12, 32
_DOUBT_RGB = (200, 30, 30)


def before_picture(photo: Image.Image, box: Sequence[int], side_px: int = _SIDE) -> Image.Image:
    x, y, width, height = box
    return cut_canvas(photo, torch.tensor([x + width / 2, y + height / 2, 0.6 * height, 0]), CANVAS.width_px / side_px)


class Sheets:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._pairs: list[Image.Image] = []
        self.written: list[Path] = []

    def add(self, before: Image.Image, name: str, row: dict[str, Any]) -> None:
        """Add the face of one row of results.csv."""
        pair = Image.new("RGB", (2 * _SIDE, _SIDE + _CAPTION), "white")
        pair.paste(before)
        with Image.open(self._ledger.out / row["output"]) as after:
            shown = ImageOps.pad(after.convert("RGBA"), (_SIDE, _SIDE), Image.Resampling.LANCZOS)
        pair.paste(shown, (_SIDE, 0), shown)
        # Pillow's own font has little beyond ASCII.
        caption = f"{row['status']}, yaw {row['yaw']:.0f}: {name}".encode("ascii", "replace").decode()
        ImageDraw.Draw(pair).text((2, _SIDE + 3), caption, fill="black", font_size=12)
        if row["warning"]:
            ImageDraw.Draw(pair).text((2, _SIDE + 17), row["warning"], fill=_DOUBT_RGB, font_size=12)
            ImageDraw.Draw(pair).rectangle((_SIDE, 0, 2 * _SIDE - 1, _SIDE - 1), outline=_DOUBT_RGB, width=3)
        self._pairs.append(pair)
        if len(self._pairs) == COLUMNS * ROWS:
            self._write_page()

    def finish(self) -> None:
        """Write the last page."""
        if self._pairs:
            self._write_page()

    def _write_page(self) -> None:
        width, height = (side + _GAP for side in self._pairs[0].size)
        columns, rows = min(COLUMNS, len(self._pairs)), -(-len(self._pairs) // COLUMNS)
        page = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
        for i, pair in enumerate(self._pairs):
            page.paste(pair, (_GAP + i % COLUMNS * width, _GAP + i // COLUMNS * height))
        self.written.append(self._ledger.store_sheet(encode_marked(page, synthesized=True)))
        self._pairs.clear()
