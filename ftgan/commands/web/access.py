"""Who may use the server: this computer alone, or else whoever has its token."""

import base64
import binascii
import hmac
import ipaddress
import os
from dataclasses import dataclass

from fastapi import Request, Response

from ftgan.commands.web.errors import error_response
from ftgan.errors import FtganError

TOKEN_VARIABLE = "FTGAN_TOKEN"
_SHORTEST_TOKEN = 16
_LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Access:
    host: str
    token: str
    """It is empty only if the host is a loopback address."""

    @staticmethod
    def for_host(host: str) -> "Access":
        """The token is in the environment, since other accounts can read a command line."""
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if (token or not _is_loopback(host)) and len(token) < _SHORTEST_TOKEN:
            reason = "That token is too short" if token else f"Other computers could connect to {host}"
            raise FtganError(f"{reason}. Set {TOKEN_VARIABLE} to a secret of {_SHORTEST_TOKEN} characters or more.")
        return Access(host, token)

    def refusal(self, request: Request) -> Response | None:
        """The answer to a request that may not be served."""
        host = request.headers.get("host", "")
        # Without a token, a site could reach the server by pointing a name of its own at this computer.
        if not self.token and request.url.hostname not in (self.host, *_LOCAL_NAMES):
            return error_response(f"This server answers only as {self.host} or localhost.", 400)
        if request.headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return error_response("Other sites' pages may not use this server.", 403)
        if self.token and not hmac.compare_digest(_given_token(request), self.token.encode()):
            response = error_response("Give the server's token: as a bearer token, or as the password.", 401)
            response.headers["WWW-Authenticate"] = 'Basic realm="ftgan", charset="UTF-8"'
            return response
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _given_token(request: Request) -> bytes:
    """A program sends it as a bearer token. A browser asks for it as a password, with any name."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    given = credentials.strip().encode("latin-1")
    if scheme.lower() == "bearer":
        return given
    try:
        return base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else b""
    except binascii.Error:
        return b""
