"""The bytes of one picture file or text bitmap, as pixels."""

import io
import re
import threading
import warnings

import numpy as np

from nearkin.data import Pixels
from nearkin.errors import NearkinError
from nearkin.pictures.pixels import as_pictures, image_picture

# Above a 108-megapixel phone camera. Checked from the header, before any pixel is decoded.
MAX_PIXELS = 120_000_000
FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "TIFF", "PPM")
# HEIC cannot be decoded. It is listed so that a phone's photo is named and not passed over.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".gif", ".tif", ".tiff"),
    *(".pbm", ".pgm", ".ppm", ".heic", ".heif"),
)
MAGIC = (b"\x89PNG\r\n", b"\xff\xd8\xff")
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_BITMAP_START = re.compile(rb"\s*[01]{8,}[ \t]*[\r\n]")
_warning_filters = threading.Lock()


def starts_like_bitmap(head: bytes) -> bool:
    """Whether the first line is a run of 0s and 1s, which no table with two columns has."""
    return _BITMAP_START.match(head.removeprefix(BYTE_ORDER_MARK)) is not None


def decode_picture(data: bytes, name: str) -> Pixels:
    """A picture file or text bitmap as upright pixels, grey or RGB. `name` is for messages."""
    if not data:
        raise NearkinError(f"{name}: the file is empty.\nReplace it or remove it.")
    if starts_like_bitmap(data) or name.lower().endswith(".txt"):
        return _text_bitmap(data, name)
    from PIL import Image, UnidentifiedImageError

    try:
        # Pillow warns of sizes that have their own limit here.
        with _warning_filters, warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture = image_picture(image)
    except Image.DecompressionBombError:
        raise NearkinError(
            f"{name}: has more pixels than the limit of {MAX_PIXELS // 10**6} megapixels.\n"
            "Save a smaller copy."
        ) from None
    except UnidentifiedImageError:
        raise NearkinError(
            f"{name}: is not a picture that nearkin can read.\n"
            "Save it as PNG, JPEG, BMP or WebP, or remove it."
        ) from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged bytes.
        raise NearkinError(
            f"{name}: the picture is damaged or cut short ({error}).\nReplace it or remove it."
        ) from None
    return picture


def _text_bitmap(data: bytes, name: str) -> Pixels:
    lines = data.removeprefix(BYTE_ORDER_MARK).splitlines()
    rows = {number: row for number, line in enumerate(lines, 1) if (row := line.strip())}
    lengths = sorted(map(len, rows.values()))
    width = lengths[len(lengths) // 2] if rows else 0
    for number, row in rows.items():
        if row.translate(None, b"01"):
            problem = "this line holds other characters"
        elif len(row) != width:
            problem = f"this line has {len(row)} characters and the others have {width}"
        else:
            continue
        raise NearkinError(
            f"{name}, line {number}: a text bitmap is a square of 0s and 1s, but {problem}.\n"
            "Correct the line, or remove the file."
        )
    # Only a square shows that no line was lost.
    if len(rows) != width or not rows:
        raise NearkinError(
            f"{name}, line {max(rows, default=1)}: a text bitmap is a square of 0s and 1s, but "
            f"this one ends after {len(rows)} lines of {width}.\nComplete the file, or remove it."
        )
    bits = np.frombuffer(b"".join(rows.values()), np.uint8).reshape(1, width, width) & 1
    picture: Pixels = as_pictures(bits)[0]
    return picture
