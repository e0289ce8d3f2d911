"""Put the pages, the API and the guard together."""

import mimetypes
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from sparseface.errors import SparsefaceError
from sparseface.web.api import faces, identify, lab, people, photos, scan
from sparseface.web.guard import ASSETS, UPLOAD_LIMIT, Guard, Keys
from sparseface.web.wording import for_pages
from sparseface.web.workspace import Workspace

_STATIC = Path(__file__).with_name("static")
_DESCRIPTION = f"""Every request needs the token that `sparseface serve` printed, as a bearer. A request may be
{UPLOAD_LIMIT // 10**6} MB at most. An error is `{{"detail": "the reason, in words"}}`."""


def create_app(workspace: Workspace, keys: Keys) -> Guard:
    app = FastAPI(
        title="sparseface", version=version("sparseface"), description=_DESCRIPTION, openapi_url="/api/openapi.json",
        docs_url=None, redoc_url=None,  # those pages load scripts from another host
    )  # fmt: skip
    app.state.workspace = workspace
    bearer = Depends(HTTPBearer(auto_error=False))  # only for the description: the guard does the checking
    for part in identify, people, faces, photos, scan, lab:
        app.include_router(part.router, prefix="/api", dependencies=[bearer])
    for kind in SparsefaceError, OSError, RequestValidationError, Exception:
        app.add_exception_handler(kind, _in_words)

    assets = ASSETS + keys.token
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which no browser runs
    app.mount(assets, StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> HTMLResponse:
        return HTMLResponse((_STATIC / "index.html").read_text("utf-8").replace("{assets}", assets))

    return Guard(app, keys)


def _in_words(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        why = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return JSONResponse({"detail": why}, HTTPStatus.UNPROCESSABLE_ENTITY)
    if isinstance(error, SparsefaceError | OSError):
        return JSONResponse({"detail": for_pages(str(error))}, HTTPStatus.BAD_REQUEST)
    why = "Something went wrong in sparseface. The terminal where it runs has the details."
    return JSONResponse({"detail": why}, HTTPStatus.INTERNAL_SERVER_ERROR)
