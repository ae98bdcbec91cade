"""How a failure is reported: a status, and `{"error": MESSAGE}`."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from visaged.errors import InputError, NotFoundError, VisagedError
from visaged.processes.questions import BusyError

RETRY_SOON = {"Retry-After": "1"}
_MOST_FAULTS = 5


class Problem(BaseModel):
    error: str


# For OpenAPI. Given as a `model`, it would take the media type of each route's success.
DESCRIPTION = {
    "description": "What went wrong.",
    "content": {"application/json": {"schema": Problem.model_json_schema()}},
}


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def response_to(error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
            return problem(422, "; ".join(faults[:_MOST_FAULTS]))
        case NotFoundError():
            return problem(404, str(error))
        case InputError():
            return problem(422, str(error))
        case BusyError():
            return problem(503, str(error), RETRY_SOON)
        case VisagedError():
            return problem(500, str(error))
    return problem(500, "something went wrong: the daemon's log says what")


def add_error_handlers(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return response_to(error)

    for kind in (HTTPException, RequestValidationError, VisagedError, Exception):
        app.add_exception_handler(kind, handler)
