"""The ensemble as a picture: features, each member's layers, and the weighted sum.

It is drawn with Pillow, which is quick enough to use during a search that has a time limit.
"""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from adanet_keras.records import MemberReport
from adanet_keras.reporting.text import weight_size

_ROW, _MARGIN, _RADIUS = 104, 16, 10
# Where the features and the members begin.
_FEATURES, _MEMBERS = 8, 270
_FEATURE_WIDTH, _LAYER_WIDTH, _NAME_WIDTH, _SUM_WIDTH = 180, 152, 380, 132
_MOST_MEMBERS, _MOST_LAYERS = 24, 8
_INK, _FAINT, _LINE, _LINK = "#1c2733", "#56636f", "#a9b4bf", "#c2571a"
_CARD, _LAYER, _ACCENT = "#f3f6f9", "#d8e7f8", "#2563b0"


def draw_architecture(members: Sequence[MemberReport], layers: bool = True) -> bytes:
    """Returns a PNG of the heaviest members. Without `layers`, it can be read on a small card."""
    heaviest = sorted(members, key=lambda each: -abs(weight_size(each)))[:_MOST_MEMBERS]
    shown = [member for member in members if member in heaviest]
    features = list(dict.fromkeys(name for m in shown for name in m.reads if "." not in name))
    height = max(_ROW * max(1, len(shown)), 64 * len(features)) + 2 * _MARGIN
    right = _MEMBERS + (_MOST_LAYERS * (_LAYER_WIDTH + 4) + 20 if layers else _NAME_WIDTH)
    total = right + 180
    image = Image.new(
        "RGB", (total + _SUM_WIDTH + 8, height + 30 * (len(shown) < len(members))), "white"
    )
    pen = _Pen(image)
    rows = _spread([member.name for member in shown], height)
    sources = _spread(features, height)
    largest = max([abs(weight_size(member)) for member in shown], default=0) or 1
    for member in shown:
        y, weight = rows[member.name], weight_size(member)
        for name in member.reads:
            if name in sources:
                pen.line([(_FEATURES + _FEATURE_WIDTH, sources[name]), (_MEMBERS, y)], _LINE, 2)
            elif (owner := rows.get(name.partition(".")[0])) is not None:
                pen.arc((_MEMBERS - 50, owner, _MEMBERS + 50, y), 90, 270, _LINK, 3)
        if weight:
            path = [(right, y), (right + 120, y), (total, height / 2)]
            pen.line(path, _ACCENT, 2 + round(10 * abs(weight) / largest), "curve")
        pen.write((right + 60, y - 24), f"{weight:.3g}", 28, anchor="mm")
    for member in shown:
        y, size = rows[member.name], f"{member.parameters:,} parameters"
        pen.box(_MEMBERS, y, right - _MEMBERS, _ROW - 8, _CARD)
        if layers:
            pen.write((_MEMBERS + 14, y - 31), member.name, 25)
            size += f", complexity {member.complexity:.3g}"
            pen.write((right - 14, y - 31), size, 23, _FAINT, "rm")
            _draw_layers(pen, list(member.layers), y)
        else:
            pen.write((_MEMBERS + 14, y - 18), member.name[:22], 32)
            pen.write((_MEMBERS + 14, y + 22), size, 26, _FAINT)
    for name, y in sources.items():
        pen.box(_FEATURES, y, _FEATURE_WIDTH, 50, _CARD)
        pen.write((_FEATURES + _FEATURE_WIDTH / 2, y), name, 26, anchor="mm")
    pen.box(total, height / 2, _SUM_WIDTH, 84, _ACCENT)
    pen.write((total + _SUM_WIDTH / 2, height / 2), "weighted\nsum", 24, "white", "mm")
    if len(shown) < len(members):
        pen.write((_MEMBERS, height), f"and {len(members) - len(shown)} lighter members", 22)
    file = io.BytesIO()
    image.save(file, "png", compress_level=3)
    return file.getvalue()


class _Pen(ImageDraw.ImageDraw):
    def box(self, left: float, y: float, width: float, height: float, fill: str) -> None:
        corners = (left, y - height / 2, left + width, y + height / 2)
        self.rounded_rectangle(corners, _RADIUS, fill, _LINE, 2)

    def write(
        self, at: tuple[float, float], text: str, size: int, fill: str = _INK, anchor: str = "lm"
    ) -> None:
        self.text(
            at, text, fill, ImageFont.load_default(size), anchor, 2, "center", stroke_width=0.3
        )


def _spread(names: Sequence[str], height: int) -> dict[str, float]:
    step = (height - 2 * _MARGIN) / max(1, len(names))
    return {name: _MARGIN + (index + 0.5) * step for index, name in enumerate(names)}


def _draw_layers(pen: _Pen, layers: list[str], y: float) -> None:
    if (more := len(layers) - _MOST_LAYERS + 1) > 1:
        layers[_MOST_LAYERS - 2 : -1] = [f"{more} more layers"]
    for index, layer in enumerate(layers):
        kind, _, shape = layer.replace(" × ", "x").partition(" ")
        left = _MEMBERS + 12 + index * (_LAYER_WIDTH + 4)
        pen.box(left, y + 14, _LAYER_WIDTH, 54, _LAYER)
        pen.write((left + _LAYER_WIDTH / 2, y + 14), f"{kind[:12]}\n{shape[:12]}", 22, anchor="mm")
