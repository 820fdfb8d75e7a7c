"""The Gradio page. Uploads are deleted as soon as they are read, and pictures go out within the page itself."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import gradio as gr
from jinja2 import Environment, PackageLoader, StrictUndefined

from ftgan.benchmark.report.output import Tile, address
from ftgan.commands.web.api import MEDIA_TYPES
from ftgan.commands.web.service import MOST_PHOTO_MB, MOST_PHOTOS, Options, Service, Upload, check_uploads
from ftgan.errors import FtganError
from ftgan.pipeline.options import LARGEST_SIZE_PX, SMALLEST_SIZE_PX, Background, Faces, Format, Framing, Method

# So that the options can be changed, a page's photos stay in memory until it is closed, or for this long.
_HELD_S = 900
_RESULTS = Environment(
    loader=PackageLoader("ftgan.commands.web", "."), autoescape=True, undefined=StrictUndefined
).get_template("results.html")


def build_page(service: Service, size_px: int) -> gr.Blocks:
    with gr.Blocks(title="ftgan", analytics_enabled=False) as page:
        gr.Markdown("# ftgan\nA face seen from the side, turned to the front. Your photos stay on this computer.")
        with gr.Tab("Frontalize"):
            _frontalizing(service, size_px)
        with gr.Tab("Compare two faces"):
            _comparing(service)
    for block in page.blocks.values():
        block.async_move_resource_to_block_cache = _only_uploads
    return page


async def _only_uploads(url_or_file_path: str | Path | None) -> str:
    """Gradio has checked that a path is an upload's, but it would fetch an address that is given in its place."""
    if "://" in str(url_or_file_path):
        raise gr.Error("Upload the photo itself.", print_exception=False)
    return str(url_or_file_path)


def _frontalizing(service: Service, size_px: int) -> None:
    def show(uploads: list[Upload], *values: Any) -> str:
        options = Options(**dict(zip(controls, values, strict=True)))
        try:
            results, messages = service.frontalize(uploads, options) if uploads else ([], ["Drop in a photo first."])
        except FtganError as error:
            return _html(messages=[str(error)])
        shown = [
            {
                "name": one.name,
                "face": one.face,
                "before": Tile.of(one.before, "").source,
                "after": address(MEDIA_TYPES[options.format].removeprefix("image/"), one.picture),
                "file": f"{PurePath(one.name).stem}-front.{options.format}",
            }
            for one in results
        ]
        return _html(results=shown, messages=messages)

    with gr.Row():
        with gr.Column(scale=3):
            drop, held = _drop_zone(f"Up to {MOST_PHOTOS} photos, of {MOST_PHOTO_MB} MB each", "photos")
            output = gr.HTML(elem_id="results")
        with gr.Column(scale=2):
            controls: dict[str, Any] = {
                "size": gr.Slider(SMALLEST_SIZE_PX, LARGEST_SIZE_PX, size_px, step=32, precision=0, label="Size"),
                **{kind.__name__.lower(): _choice(kind) for kind in (Framing, Background, Format, Faces, Method)},
                "refine": gr.Checkbox(label="Refine: keeps more of the person"),
                "combine": gr.Checkbox(label="Combine: the photos are all of one person"),
            }
    inputs = [held, *controls.values()]
    drop.upload(_take, drop, [held, drop], api_visibility="private").success(
        show, inputs, output, api_visibility="private"
    )
    changes = [control.change for control in controls.values()]
    gr.on(changes, show, inputs, output, trigger_mode="always_last", api_visibility="private")


def _comparing(service: Service) -> None:
    def show(first: list[Upload], second: list[Upload]) -> str:
        uploads = [*first, *second]
        if len(uploads) == 1:
            return _html(verdict=f"Got {uploads[0].name}. Now the other photo.")
        try:
            result = service.verify(uploads)
        except FtganError as error:
            return _html(messages=[str(error)])
        return _html(verdict=f"{uploads[0].name} and {uploads[1].name}: {result}")

    with gr.Row():
        zones = [_drop_zone(f"The {which} photo", which) for which in ("first", "second")]
    output = gr.HTML(elem_id="verdict")
    for drop, held in zones:
        taken = drop.upload(_take, drop, [held, drop], api_visibility="private")
        taken.success(show, [state for _, state in zones], output, api_visibility="private")


def _drop_zone(label: str, element: str) -> tuple[gr.File, gr.State]:
    return gr.File(label=label, file_count="multiple", height=150, elem_id=element), gr.State([], time_to_live=_HELD_S)


def _choice(kind: Any) -> gr.Radio:
    values = [choice.value for choice in kind]
    return gr.Radio(values, value=values[0], label=kind.__name__)


def _take(files: list[str] | None) -> tuple[list[Upload], None]:
    """The uploads for the page's state, and an empty drop zone."""
    paths = list(map(Path, files or []))
    try:
        uploads = [Upload(path.name, path.read_bytes()) for path in paths[: MOST_PHOTOS + 1]]
        check_uploads(uploads)
    except FtganError as error:
        raise gr.Error(str(error), print_exception=False) from None
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
    return uploads, None


def _html(results: Sequence[dict[str, Any]] = (), messages: Sequence[str] = (), verdict: str = "") -> str:
    return _RESULTS.render(results=results, messages=messages, verdict=verdict)
