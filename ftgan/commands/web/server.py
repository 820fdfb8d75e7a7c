"""The server: on loopback only, and closed to other sites' pages."""

import os
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import gradio as gr
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ftgan.commands.web.api import explain, routes
from ftgan.commands.web.page import build_page
from ftgan.commands.web.service import MOST_PHOTO_MB, Service
from ftgan.errors import FtganError

HOST = "127.0.0.1"
MOST_REQUEST_MB = 150
# Gradio's routes that serve or fetch files. The page needs none of them.
_CLOSED = ("/gradio_api/file", "/gradio_api/proxy")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def serve(port: int, model: Path | None = None, device: str | None = None) -> None:
    try:
        listening = socket.create_server((HOST, port))
    except OSError as error:
        raise FtganError(
            f"Port {port} can't be used ({os.strerror(error.errno or 0)}). Choose another --port."
        ) from None
    with listening:
        app = _app(Service(model, device))
        print(f"Open http://{HOST}:{listening.getsockname()[1]} in a browser. Ctrl-C stops it.", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listening])


def _app(service: Service) -> FastAPI:
    uploads = tempfile.TemporaryDirectory(prefix="ftgan-uploads-")
    os.environ.update(GRADIO_TEMP_DIR=uploads.name, GRADIO_ANALYTICS_ENABLED="False")

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with uploads:
            yield

    # FastAPI's own documentation pages would load scripts from the web.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.include_router(routes(service))
    app.add_exception_handler(FtganError, explain)
    app.middleware("http")(_guard)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return gr.mount_gradio_app(
        app,
        build_page(service, service.usual_size_px),
        "/",
        server_name=HOST,
        footer_links=[],
        run_history=False,
        show_error=False,
        max_file_size=f"{MOST_PHOTO_MB}mb",
        ssr_mode=False,
        enable_monitoring=False,
        mcp_server=False,
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css_paths=Path(__file__).with_name("page.css"),
    )


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    headers = request.headers
    if request.url.path.startswith(_CLOSED):
        return JSONResponse({"error": "No files are served."}, 404)
    if headers.get("origin", f"http://{headers['host']}") != f"http://{headers['host']}":
        return JSONResponse({"error": "Other sites' pages may not use this server."}, 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_REQUEST_MB * 2**20:
        return JSONResponse({"error": f"A request must state its length, of {MOST_REQUEST_MB} MB at most."}, 413)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response
