"""The server: on loopback only, and closed to other sites' pages."""

import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from ftgan.commands.web import api, page
from ftgan.commands.web.errors import answer_errors_alike, error_response
from ftgan.commands.web.service import MOST_REQUEST_MB, Service
from ftgan.errors import FtganError

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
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
    # FastAPI's own documentation pages would load scripts from the web.
    app = FastAPI(openapi_url=None)
    app.include_router(api.routes(service))
    app.include_router(page.routes(service))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    answer_errors_alike(app)
    app.middleware("http")(_guard)
    return app


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    headers, host = request.headers, request.headers.get("host", "")
    if host.split(":")[0] not in (HOST, "localhost"):
        return error_response(f"This server answers only as {HOST} or localhost.", 400)
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return error_response("Other sites' pages may not use this server.", 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_REQUEST_MB * 2**20:
        return error_response(f"A request must state its length, of {MOST_REQUEST_MB} MB at most.", 413)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response
