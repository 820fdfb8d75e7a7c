"""Every error of the server is answered with the same JSON: {"error": "why"}."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ftgan.errors import FtganError

_CANNOT_BE_MET = 422


def error_response(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def answer_errors_alike(app: FastAPI) -> None:
    @app.exception_handler(FtganError)
    def explained(request: Request, error: FtganError) -> Response:
        return error_response(str(error), _CANNOT_BE_MET)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        problems = (f"{problem['loc'][1 % len(problem['loc'])]}: {problem['msg']}" for problem in error.errors())
        return error_response("; ".join(problems), _CANNOT_BE_MET)

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return error_response(error.detail, error.status_code)

    @app.exception_handler(Exception)
    def unexpected(request: Request, error: Exception) -> Response:
        return error_response("The server failed. Its terminal shows why.", 500)
