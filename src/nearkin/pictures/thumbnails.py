"""Small pictures for figures and pages."""

import base64
import io

import numpy as np

from nearkin.data import Pixels
from nearkin.pictures.scans import border

LARGEST_SIDE = 128


def thumbnail(picture: Pixels) -> Pixels:
    """The picture reduced if it is large and, if it is grey, as dark ink on light paper."""
    if (factor := -(-max(picture.shape[:2]) // LARGEST_SIDE)) > 1:
        from PIL import Image

        picture = np.asarray(Image.fromarray(picture).reduce(factor))
    if picture.ndim == 3:
        return picture
    return ~picture if np.median(border(picture)) <= picture.mean() < 160 else picture


def thumbnail_uri(picture: Pixels) -> str:
    """The thumbnail as a PNG that a page can hold in itself."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(thumbnail(picture)).save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
