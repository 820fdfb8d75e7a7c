"""The page, and the two routes that fill it. The browser holds the photos, so the server keeps nothing."""

from pathlib import PurePath

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ftgan.benchmark.report.output import Tile, address
from ftgan.commands.web import service as limits
from ftgan.commands.web.api import MEDIA_TYPES
from ftgan.commands.web.service import Result, Service
from ftgan.commands.web.uploads import ChosenOptions, Uploads
from ftgan.pipeline.options import LARGEST_SIZE_PX, SMALLEST_SIZE_PX, Faces, Format, Framing

_TEMPLATES = Environment(loader=PackageLoader("ftgan.commands.web"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters["as_address"] = lambda picture: Tile.of(picture, "").source


def routes(service: Service) -> APIRouter:
    router = APIRouter(default_response_class=HTMLResponse)

    @router.get("/")
    def page() -> str:
        sizes_px = {"least": SMALLEST_SIZE_PX, "usual": service.usual_size_px, "most": LARGEST_SIZE_PX}
        return _TEMPLATES.get_template("page.html").render(sizes_px=sizes_px, limits=limits)

    @router.post("/page/frontalize")
    def frontalize(uploads: Uploads, options: ChosenOptions) -> str:
        results, messages = service.frontalize(uploads, options, count_faces=True)
        numbers = range(1, len(results) + 1) if len(results) > 1 else [None]
        shown = [_shown(result, number, options.format) for result, number in zip(results, numbers, strict=False)]
        return _TEMPLATES.get_template("results.html").render(
            results=shown,
            messages=messages,
            whole_photo=options.framing == Framing.photo,
            everyone=options.faces == Faces.all,
        )

    @router.post("/page/compare")
    def compare(uploads: Uploads) -> str:
        verification, faces = service.compare(uploads)
        return _TEMPLATES.get_template("verdict.html").render(verification=verification, faces=faces)

    return router


def _shown(result: Result, number: int | None, file_format: Format) -> dict[str, object]:
    ending = f"front-{number}" if number else "front"
    return {
        **vars(result),
        "after": address(MEDIA_TYPES[file_format].removeprefix("image/"), result.picture),
        "file": f"{PurePath(result.name).stem}-{ending}.{file_format}",
    }
