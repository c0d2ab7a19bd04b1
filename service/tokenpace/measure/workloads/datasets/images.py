"""Loads the images that a dataset's rows refer to. Each image is read only once."""

import base64
import re
from pathlib import Path

from tokenpace.measure.workloads.datasets.problems import MalformedEntryError, UnsendableEntryError
from tokenpace.protocols.base import Image

MAX_IMAGE_BYTES = 20_000_000
MAX_TOTAL_BYTES = 200_000_000  # for the dataset file and its image files together

_MAGIC = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "image/gif": re.compile(rb"GIF8[79]a"),
}
_URL = re.compile(r"[a-z][a-z0-9]+://", re.IGNORECASE)
_FILE_NAME = re.compile(r".{1,300}\.(png|jpe?g|webp|gif|bmp|tiff?|heic|avif|svg)", re.IGNORECASE)


class ImageLoader:
    def __init__(self, dataset: Path) -> None:
        self._folder = dataset.parent
        self._total_bytes = dataset.stat().st_size
        self._by_reference: dict[str, Image] = {}
        self._by_file: dict[Path, Image] = {}
        self._distinct: dict[Image, Image] = {}

    def get(self, reference: object) -> Image:
        """Loads an image from a path or a data: URL."""
        if not isinstance(reference, str) or not reference.strip():
            raise MalformedEntryError(
                "an image is not named by a string. Give a path or a data: URL"
            )
        if _URL.match(reference):
            raise UnsendableEntryError("remote image URL")
        if reference not in self._by_reference:
            image = _decode(reference) if reference.startswith("data:") else self._read(reference)
            # Equal images are one object, so comparing and pickling rows stays cheap.
            self._by_reference[reference] = self._distinct.setdefault(image, image)
        return self._by_reference[reference]

    def _read(self, name: str) -> Image:
        # If a table's cells are shifted, the name is prompt text and must not be shown.
        label = f"the image {name!r}" if _FILE_NAME.fullmatch(name) else "the row's image"
        try:
            file = self._find(name, label)
            if file not in self._by_file:
                self._add_to_total(file.stat().st_size, label)
                self._by_file[file] = _image(file.read_bytes(), label)
        except OSError as error:
            raise MalformedEntryError(
                f"{label} cannot be read ({error.strerror}). Check its path"
            ) from None
        return self._by_file[file]

    def _find(self, name: str, label: str) -> Path:
        for folder in (self._folder, Path()):
            for spelling in (name, name.replace("\\", "/")):
                if (folder / spelling).is_file():
                    return (folder / spelling).resolve()
        raise MalformedEntryError(
            f"{label} was not found beside the dataset or in the working directory. "
            "Correct its path"
        )

    def _add_to_total(self, size: int, label: str) -> None:
        _check_size(size, label)
        self._total_bytes += size
        if self._total_bytes > MAX_TOTAL_BYTES:
            raise MalformedEntryError(
                f"with its images, the dataset is over the limit of {MAX_TOTAL_BYTES // 10**6} MB. "
                "Use fewer or smaller images"
            )


def _decode(url: str) -> Image:
    label = "the image's data: URL"
    try:
        content = base64.b64decode("".join(url.partition(";base64,")[2].split()), validate=True)
    except ValueError:
        raise MalformedEntryError(f"{label} is not valid base64. Encode the image again") from None
    _check_size(len(content), label)
    return _image(content, label)


def _check_size(size: int, label: str) -> None:
    if size > MAX_IMAGE_BYTES:
        raise MalformedEntryError(
            f"{label} is over the limit of {MAX_IMAGE_BYTES // 10**6} MB. Shrink it"
        )


def _image(content: bytes, label: str) -> Image:
    for media_type, magic in _MAGIC.items():
        if magic.match(content):
            return Image(media_type, base64.b64encode(content).decode())
    raise MalformedEntryError(f"{label} is not PNG, JPEG, WebP or GIF. Convert it to one of them")
