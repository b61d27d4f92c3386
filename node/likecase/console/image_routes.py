"""The pages and the API for opening an image, and for searching by a box on it."""

import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from starlette.datastructures import UploadFile

from likecase.cases import IMAGE_KINDS, Box
from likecase.console.guard import UPLOAD_MB
from likecase.console.open_images import Display
from likecase.console.paging import Cursors
from likecase.console.rendering import page
from likecase.console.state import Context
from likecase.console.views import Gallery
from likecase.errors import StorageError

pages = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])

MOST_FILES = 2000
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILES = {"schema": {"type": "object", "properties": {"files": {"type": "array", "items": _BINARY["schema"]}}}}
Place = Annotated[int | None, Query(alias="slice", description="Counted from 0. The default is the one it opens at.")]


@dataclass(frozen=True)
class Uploaded:
    key: str
    width: float
    height: float
    slices: int


@pages.get("/images")
def images(request: Request, context: Context, cursor: Cursors) -> Response:
    found = context.studies.recent(cursor.current, IMAGE_KINDS)
    return page(request, "images", found=found, cursor=cursor, upload_mb=UPLOAD_MB)


@pages.get("/images/{key}")
def image(request: Request, context: Context, key: str) -> Response:
    opened = context.show(key, afresh=True)
    return page(request, "image", key=key, image=opened, display=asdict(opened.display))


@pages.post("/images/{key}/search")
def gallery(request: Request, context: Context, key: str, box: Box, place: Place = None) -> Response:
    """Return the gallery alone, which the image's page puts beside the image."""
    return page(request, "gallery", gallery=search_image(context, key, box, place))


@api.post(
    "/images",
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY, "multipart/form-data": _FILES}}},
)
async def upload_image(request: Request, context: Context) -> Uploaded:
    """Open a mammogram or a CT file that is sent as the body, or a CT series sent as a form. Nothing is stored."""
    if not context.home.inbox.has_room(int(request.headers.get("Content-Length", 0))):
        raise StorageError("the disk is too full to take an upload")
    async with _received_files(request, context.home.layout.scratch) as paths:
        key = await run_in_threadpool(context.shared.images.upload, paths, context.user.name)
    display = context.open(key).display
    return Uploaded(key, display.width, display.height, display.slices)


@asynccontextmanager
async def _received_files(request: Request, folder: Path) -> AsyncIterator[list[Path]]:
    """A request's files, since the decoders need paths. Should this process die, the node deletes them."""
    with ExitStack() as stack:

        def new_path() -> Path:
            with NamedTemporaryFile(dir=folder, suffix=".part", delete=False) as file:
                stack.callback(Path(file.name).unlink, missing_ok=True)
            return Path(file.name)

        paths = []
        if request.headers.get("Content-Type", "").startswith("multipart/form-data"):
            async with request.form(max_files=MOST_FILES) as form:
                for sent in (value for _, value in form.multi_items() if isinstance(value, UploadFile)):
                    paths.append(new_path())
                    with paths[-1].open("wb") as file:
                        await run_in_threadpool(shutil.copyfileobj, sent.file, file)
        else:
            paths.append(new_path())
            with paths[0].open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
        yield paths


@api.get("/images/{key}", response_class=Response, responses={200: {"content": {"image/jpeg": _BINARY}}})
def show_image(context: Context, key: str, place: Place = None) -> Response:
    """A received or uploaded image as a JPEG, which may be scaled down."""
    from likecase.console.cards import jpeg_of  # A console that only answers /health stays small.

    opened = context.show(key)
    return Response(jpeg_of(context.shared.images.frame(opened, place), opened.display), media_type="image/jpeg")


@api.get("/images/{key}/display")
def describe_image(context: Context, key: str) -> Display:
    """An image's size, spacing, windows and number of slices."""
    return context.open(key).display


@api.get(
    "/images/{key}/pixels", response_class=Response, responses={200: {"content": {"application/octet-stream": _BINARY}}}
)
def image_pixels(context: Context, key: str, place: Place = None) -> Response:
    """The pixels at their full depth: unsigned, 16 bits, little-endian, row by row. Greater is brighter."""
    pixels = context.shared.images.frame(context.show(key), place).pixels
    return Response(pixels.astype("<u2", copy=False).tobytes(), media_type="application/octet-stream")


@api.post("/images/{key}/search")
def search_image(context: Context, key: str, box: Box, place: Place = None) -> Gallery:
    """The cases most like a box, given in the pixels as they are shown, and their vote."""
    opened = context.open(key)
    place = opened.display.first if place is None else place
    return context.search.like_box(key, opened, place, context.shared.images.frame(opened, place), box)
