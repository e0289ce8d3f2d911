"""Decide which requests are let in, before any route sees them."""

import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_LIMIT = 64 * 10**6  # bytes in one request
ASSETS = "/assets/"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # a removed face must not live on in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Keys:
    """What a request must know. No cookie holds them: a browser would send it to every other port of this machine."""

    def __init__(self, port: int) -> None:
        self.hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]
        self.token = secrets.token_urlsafe(32)
        self.ticket: str | None = secrets.token_urlsafe(32)
        """Good for one visit. A browser is started with it, because other users can read a command line."""
        self.url, self.launch_url = (f"http://127.0.0.1:{port}/?token={key}" for key in (self.token, self.ticket))


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self.app, self.keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._intercept(HTTPConnection(scope)) or self.app
        await answer(scope, receive, with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        headers, path, offered = request.headers, request.scope["path"], _offered_token(request)

        def refusal(status: HTTPStatus, why: str) -> Response:
            challenge = {"WWW-Authenticate": "Bearer"} if status is HTTPStatus.UNAUTHORIZED else None
            if path.startswith("/api/"):
                return JSONResponse({"detail": why}, status, challenge)
            return PlainTextResponse(why, status, challenge)

        host = headers.get("host")
        if host not in self.keys.hosts:
            return refusal(HTTPStatus.FORBIDDEN, f"This server answers only at {self.keys.hosts[0]}.")
        if headers.get("origin") not in (None, f"http://{host}"):
            return refusal(HTTPStatus.FORBIDDEN, "Requests from other sites are refused.")
        if path == "/" and _same(offered, self.keys.ticket):
            self.keys.ticket = None
            return RedirectResponse(self.keys.url, HTTPStatus.SEE_OTHER)
        if not _same(offered, self.keys.token):
            why = "The token is missing or out of date. Open the address that sparseface serve printed."
            return refusal(HTTPStatus.UNAUTHORIZED, why)
        if "transfer-encoding" in headers:
            return refusal(HTTPStatus.LENGTH_REQUIRED, "An upload must state its length.")
        if int(headers.get("content-length", 0)) > UPLOAD_LIMIT:
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"An upload may be {UPLOAD_LIMIT // 10**6} MB at most.")
        return None


def _offered_token(request: HTTPConnection) -> str:
    """Images have it in their query. Scripts have it in their path, so that their imports inherit it."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return bearer
    if request.scope["path"].startswith(ASSETS):
        return request.scope["path"].removeprefix(ASSETS).partition("/")[0]
    return request.query_params.get("token", "")


def _same(offered: str, key: str | None) -> bool:
    return key is not None and secrets.compare_digest(offered.encode(errors="replace"), key.encode())
