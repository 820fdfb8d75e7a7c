"""The HTTP routes."""

import base64
import json
from dataclasses import asdict
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from ftgan.commands.web.service import Service, describe
from ftgan.commands.web.uploads import ChosenOptions, Uploads, refuse_unknown_options
from ftgan.errors import FtganError
from ftgan.pipeline.options import Faces, Format

MEDIA_TYPES = {Format.png: "image/png", Format.jpg: "image/jpeg", Format.webp: "image/webp", Format.tif: "image/tiff"}


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/frontalize")
    def frontalize(uploads: Uploads, options: ChosenOptions, request: Request) -> Response:
        """The picture itself, if there is only one and JSON isn't asked for."""
        results, messages = service.frontalize(uploads, options)
        if not results:
            raise FtganError("; ".join(messages))
        if len(results) == 1 and "application/json" not in request.headers.get("accept", ""):
            facts = json.dumps(describe(results[0].face) | {"messages": messages})
            return Response(results[0].picture, headers={"X-Face": facts}, media_type=MEDIA_TYPES[options.format])
        faces = [
            {"source": one.name, **describe(one.face), "picture": base64.b64encode(one.picture).decode()}
            for one in results
        ]
        return JSONResponse({"faces": faces, "messages": messages})

    @router.post("/verify")
    def verify(uploads: Uploads, request: Request) -> Response:
        refuse_unknown_options(request)
        return JSONResponse(asdict(service.verify(uploads)))

    @router.post("/embed")
    def embed(uploads: Uploads, request: Request, faces: Faces = Faces.largest) -> Response:
        """Each face as in a line of `ftgan embed`."""
        refuse_unknown_options(request, ["faces"])
        embedded, messages = service.embed(uploads, faces)
        if not embedded:
            raise FtganError("; ".join(messages))
        rows = [
            {"source": name, "face": number, "status": template.refusal_status or "embedded", **template.to_dict()}
            for name, number, template in embedded
        ]
        return JSONResponse({"faces": rows, "messages": messages})

    @router.get("/health")
    async def health() -> Response:
        """It answers at once, however busy the server is."""
        return JSONResponse({"status": "ok", "version": version("ftgan")})

    return router
