"""Image files and pixel arrays as uint8 [rows, height, width, channels], all of one size."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from adanet_keras.data import limits
from adanet_keras.data.cells import Cells
from adanet_keras.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_SIZE = 64
_SMALLEST_SIDE = 8
_SAMPLE = 200
_EXIF_ORIENTATION = 0x0112


def are_pixels(values: np.ndarray) -> bool:
    """Whether an array holds images, rather than sequences or other measurements."""
    if values.dtype.kind not in "uif" or not _has_image_shape(values):
        return False
    if min(values.shape[1:3]) < _SMALLEST_SIDE or not 0 <= values.min() <= values.max() <= 255:
        return False
    # Without a channel axis, only whole grey levels tell an image from a sequence.
    sample = values[:_SAMPLE] * (255.0 if values.max() <= 1 else 1.0)
    return values.ndim == 4 or bool(np.abs(sample - np.rint(sample)).max() < 1e-3)


def image_shape(name: str, cells: Cells, size: int | None) -> tuple[int, int, int]:
    """The median size with its longer side at `size`; one channel only if every image is grey."""
    if _is_stacked(name, cells):
        height, width = cells.values.shape[1:3]
        colour = cells.values.shape[3:] in ((3,), (4,))
        size = size or max(height, width)
    else:
        headers = [header for value in _items(cells) if (header := _header(value))]
        if not headers:
            raise InputError(f"Column {name!r} must hold readable images. Received: none")
        height, width = np.median([header[:2] for header in headers], axis=0)
        colour = any(header[2] for header in headers)
        size = size or min(DEFAULT_SIZE, int(max(height, width)))
    scale = size / max(height, width)
    return max(1, round(height * scale)), max(1, round(width * scale)), 3 if colour else 1


def read_images(name: str, cells: Cells, shape: tuple[int, ...]) -> tuple[np.ndarray, list[int]]:
    """The images at `shape`, and the rows that could not be read."""
    limits.check_memory(len(cells) * np.prod(shape, dtype=float))
    items = _items(cells)
    if _is_stacked(name, cells):
        items = _to_bytes(cells.values)
        if items.shape[1:] in (shape, shape[:2] if shape[2] == 1 else shape):
            return items.reshape(-1, *shape), []
    images = np.zeros((len(cells), *shape), np.uint8)
    unreadable = []
    for row, value in enumerate(items):
        try:
            images[row] = _decode(value, shape)
        except MemoryError:
            raise
        except Exception:  # Pillow's decoders raise many types for a damaged file.
            unreadable.append(row)
    return images, unreadable


def _items(cells: Cells) -> Any:
    return cells.values.to_pylist() if cells.is_text else cells.values


def _has_image_shape(values: np.ndarray) -> bool:
    return values.ndim == 3 or (values.ndim == 4 and values.shape[3] in (1, 3, 4))


def _is_stacked(name: str, cells: Cells) -> bool:
    if cells.is_text or cells.values.dtype == object:
        return False
    if not _has_image_shape(cells.values):
        raise InputError(
            f"The images in {name!r} must have the shape [rows, height, width] or [rows, height, "
            f"width, 1, 3 or 4]. Received: {list(cells.values.shape)}"
        )
    return True


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise InputError(
            "Pixels must lie between 0 and 1, or between 0 and 255. "
            f"Received: {pixels.min()} to {pixels.max()}"
        )
    scale = 255 if pixels.dtype.kind in "fb" and pixels.max() <= 1 else 1
    return np.rint(pixels * np.float32(scale)).astype(np.uint8)


def _open(value: Any) -> "Image":
    from PIL import Image

    if isinstance(value, Image.Image):
        return value.copy()
    if isinstance(value, np.ndarray):
        return Image.fromarray(_to_bytes(value[..., 0] if value.shape[2:] == (1,) else value))
    return Image.open(io.BytesIO(value) if isinstance(value, bytes) else value)


def _header(value: Any) -> tuple[int, int, bool] | None:
    """Upright height and width, and whether there is colour."""
    try:
        with _open(value) as image:
            turned = "exif" in image.info and image.getexif().get(_EXIF_ORIENTATION, 1) > 4
            width, height = image.size[::-1] if turned else image.size
            return height, width, image.mode not in ("1", "L", "LA", "I", "I;16", "F")
    except Exception:  # `read_images` reports it.
        return None


def _decode(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    from PIL import Image, ImageOps

    height, width, channels = shape
    with _open(value) as opened:
        opened.draft(None, (2 * max(shape),) * 2)  # A large JPEG decodes faster at a smaller size.
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB" if channels == 3 else "L")
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)).reshape(shape)
