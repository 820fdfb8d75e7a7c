"""The server, and what every request must pass."""

import socket
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from ftgan.commands.web import api, page
from ftgan.commands.web.access import Access
from ftgan.commands.web.errors import answer_errors_alike, error_response
from ftgan.commands.web.service import MOST_REQUEST_MB, Service
from ftgan.errors import FtganError

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def serve(host: str, port: int, model: Path | None = None, device: str | None = None) -> None:
    access, is_ipv6 = Access.for_host(host), ":" in host
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise FtganError(
            f"Port {port} of {host} can't be used ({error.strerror}). Choose another --port or --host."
        ) from None
    with listening:
        app = _app(Service(model, device), access)
        address = f"http://{f'[{host}]' if is_ipv6 else host}:{listening.getsockname()[1]}"
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listening])


def _app(service: Service, access: Access) -> FastAPI:
    # FastAPI's own documentation pages would load scripts from the web.
    app = FastAPI(openapi_url=None)
    app.include_router(api.routes(service))
    app.include_router(page.routes(service))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    answer_errors_alike(app)
    app.middleware("http")(partial(_guard, access))
    return app


async def _guard(access: Access, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    if refusal := access.refusal(request):
        return refusal
    headers = request.headers
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_REQUEST_MB * 2**20:
        return error_response(f"A request must state its length, of {MOST_REQUEST_MB} MB at most.", 413)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response
