"""The routes of the server."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from nearkin import __version__
from nearkin.data import Dataset
from nearkin.errors import NearkinError, Option
from nearkin.model.model import Model
from nearkin.pictures.read.sources import decode_picture
from nearkin.tables.records import from_records
from nearkin.web import pages, schemas, uploads
from nearkin.web.answers import answers, answers_as_json, model_info
from nearkin.web.batching import Batcher
from nearkin.web.files import predict_files
from nearkin.web.middleware import SecurityMiddleware, is_loopback, json_response, spooled_response

# A request this small is read on the event loop, and shares a call of the model with others.
QUICK_ROWS, QUICK_BYTES = 4, 32_768
# Long jobs take turns, so that however many arrive, they leave room for the short ones.
LONG_JOBS, SHORT_JOBS = 1, 4


def build(
    model: Model, name: str, host: str, neighbours: bool | None, spell: Callable[[Option], str]
) -> FastAPI:
    model.schema.require_dense("Serving")
    local = is_loopback(host)
    service = Service(model, local if neighbours is None else neighbours, spell)
    service.warm()
    facts = model_info(model, name, service.neighbours)
    app = FastAPI(title="nearkin", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(SecurityMiddleware, local=local)
    for kind in (NearkinError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _error_response)

    def post(path: str, endpoint: Any, body: dict[str, Any], success: dict[str, Any]) -> None:
        responses = {200: success} | schemas.PROBLEMS
        app.post(path, openapi_extra=body, responses=responses)(endpoint)

    answered = {"model": schemas.Answers}
    if model.schema.pictures:
        post("/predict/image", service.predict_image, schemas.file_body(), answered)
        app.post("/predict", include_in_schema=False)(_wrong_route("a picture", "/predict/image"))
    else:
        post("/predict", service.predict, schemas.rows_body(model.schema), answered)
        app.post("/predict/image", include_in_schema=False)(_wrong_route("rows", "/predict"))
    table = {"content": {"text/csv": {"schema": {"type": "string"}}}}
    post("/predict/file", service.predict_file, schemas.file_body(), table)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is ready."""
        return {"status": "ok"}

    @app.get("/model")
    async def describe_model() -> Response:
        """The model's columns, classes and settings."""
        return json_response(facts)

    pages.add_pages(app, model, facts)
    return app


async def _temporary_folder() -> AsyncIterator[Path]:
    """A private folder that lasts until the reply has been sent."""
    with TemporaryDirectory(prefix="nearkin-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class Service:
    """The routes that predict. Their docstrings are published in the OpenAPI description."""

    def __init__(self, model: Model, neighbours: bool, spell: Callable[[Option], str]) -> None:
        self.spell = spell
        self.model, self.neighbours, self.batcher = model, neighbours, Batcher(model)
        self.long_jobs, self.short_jobs = CapacityLimiter(LONG_JOBS), CapacityLimiter(SHORT_JOBS)
        self.what_if_jobs = CapacityLimiter(LONG_JOBS)

    def warm(self) -> None:
        model = self.model
        model.warm()
        data = pages.stroke(model) if model.schema.pictures else model.training.dataset().take([0])
        answers(model, data, self.neighbours)

    async def predict(self, request: Request) -> Response:
        """An answer for each row. Give every column, with null for a value that is not known."""
        body = await request.body()
        if len(body) > QUICK_BYTES:
            query = await run_sync(schemas.PredictRequest.read, body, limiter=self.short_jobs)
        else:
            query = schemas.PredictRequest.read(body)
        self._check_shown(explain=query.explain, what_if=bool(query.what_if))
        classes = len(self.model.classes)
        schemas.check_reply_size(len(query.rows), classes, schemas.MOST_PROBABILITIES)
        long = len(query.rows) > schemas.MOST_EXPLAINED_ROWS

        def work() -> Response:
            data = from_records(query.rows, self.model.schema)
            if long:
                return spooled_response(answers_as_json(self.model, data, query.coverage))
            return json_response(
                answers(self.model, data, query.explain, query.coverage, query.what_if)
            )

        if query.what_if:
            return await run_sync(work, limiter=self.what_if_jobs)
        small = len(query.rows) <= QUICK_ROWS and len(body) <= QUICK_BYTES
        if small and not (query.explain or query.coverage):
            return json_response(
                await self.batcher.answers(from_records(query.rows, self.model.schema))
            )
        return await run_sync(work, limiter=self.long_jobs if long else self.short_jobs)

    async def predict_image(
        self,
        request: Request,
        name: schemas.FileName = "upload",
        explain: Annotated[bool, Query(description="Add the neighbours.")] = False,
        coverage: Annotated[float | None, Query(gt=0, lt=1)] = None,
    ) -> Response:
        """The answer for one photo, drawing or text bitmap."""
        self._check_shown(explain=explain)
        async with uploads.received(request, name, most=1) as [(name, pieces)]:
            content = b"".join([piece async for piece in pieces])

        def work() -> Response:
            data = Dataset(self.model.schema, decode_picture(content, name)[None])
            return json_response(answers(self.model, data, explain, coverage))

        return await run_sync(work, limiter=self.short_jobs)

    async def predict_file(
        self,
        request: Request,
        folder: Annotated[Path, Depends(_temporary_folder)],
        query: Annotated[schemas.FileQuery, Query()],
    ) -> Response:
        """The CSV that `nearkin predict` would write for tables, pictures or zips of pictures."""
        async with uploads.received(request, query.name, schemas.MOST_FILES) as files:
            stored = [await uploads.store(*file, folder, at) for at, file in enumerate(files)]
        output = folder / "predictions.csv"

        def work() -> Response:
            found = predict_files(self.model, stored, query, output)
            if query.summary:
                return json_response(found | {"csv": output.read_bytes().decode()})
            return FileResponse(output, media_type="text/csv", filename=output.name)

        return await run_sync(work, limiter=self.long_jobs)

    def _check_shown(self, **asked: bool) -> None:
        """Refuse each of these fields that was asked for, unless training rows are served."""
        for name in asked:
            if asked[name] and not self.neighbours:
                switch = self.spell(Option("neighbours", True))
                raise HTTPException(
                    403,
                    f'"{name}" would show training rows, which this server keeps to itself.\n'
                    f"Leave it out, or start the server with {switch}.",
                )


def _wrong_route(wanted: str, path: str) -> Any:
    async def refuse() -> Response:
        raise NearkinError(f"This model takes {wanted}.\nPost to {path} instead.")

    return refuse


async def _error_response(_: Request, error: Exception) -> Response:
    detail = error.message if isinstance(error, NearkinError) else str(error)
    if isinstance(error, RequestValidationError):
        detail = schemas.describe_error(error.errors()[0])
    return json_response({"detail": detail, "options": schemas.read_options_in(detail)}, 422)
