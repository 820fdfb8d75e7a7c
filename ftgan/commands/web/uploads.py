"""What a request brings: photos in its form, and options in its query."""

from collections.abc import Collection
from dataclasses import fields
from typing import Annotated

from fastapi import Depends, Request, UploadFile

from ftgan.commands.web.service import Options, Upload
from ftgan.errors import FtganError

_PHOTO_FIELD = "photo"


async def _uploads(request: Request, photo: list[UploadFile]) -> list[Upload]:
    for name in (await request.form()).keys() - {_PHOTO_FIELD}:
        raise FtganError(f"The form takes only '{_PHOTO_FIELD}', not '{name}'. Options go in the query: ?size=320.")
    return [Upload(file.filename or _PHOTO_FIELD, await file.read()) for file in photo]


def _options(request: Request, options: Annotated[Options, Depends()]) -> Options:
    refuse_unknown_options(request, [field.name for field in fields(Options)])
    return options


def refuse_unknown_options(request: Request, known: Collection[str] = ()) -> None:
    for name in request.query_params.keys() - known:
        raise FtganError(f"There is no option '{name}'. This route takes {', '.join(known) or 'none'}.")


Uploads = Annotated[list[Upload], Depends(_uploads)]
ChosenOptions = Annotated[Options, Depends(_options)]
