"""A small drawing surface in a problem's own coordinates. It needs no display."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]

INK, GREY, PALE = "#222222", "#999999", "#e6e6e6"
BLUE, SKY, GREEN, ORANGE, RED = "#0072b2", "#a6d3ee", "#009e73", "#e69f00", "#d55e00"

_OVERSAMPLE = 2


class Canvas:
    """x runs right and y up. Sizes are in the same units, and line widths in pixels."""

    def __init__(self, left: float, right: float, bottom: float, top: float, width: int = 480):
        self.left, self.top = left, top
        self.scale = _OVERSAMPLE * width / (right - left)
        # Video encoders want even sizes.
        height = 2 * max(1, round(width * (top - bottom) / (right - left) / 2))
        self.image = Image.new("RGB", (_OVERSAMPLE * width, _OVERSAMPLE * height), "white")
        self.pen = ImageDraw.Draw(self.image)

    def _pixel(self, point: Point) -> Point:
        return (point[0] - self.left) * self.scale, (self.top - point[1]) * self.scale

    def line(self, points: Iterable[Point], color: str = INK, width: int = 2) -> None:
        self.pen.line(list(map(self._pixel, points)), color, _OVERSAMPLE * width, joint="curve")

    def polygon(self, points: Iterable[Point], color: str) -> None:
        self.pen.polygon(list(map(self._pixel, points)), color)

    def box(self, left: float, right: float, bottom: float, top: float, color: str) -> None:
        self.polygon([(left, bottom), (right, bottom), (right, top), (left, top)], color)

    def circle(self, center: Point, radius: float, color: str) -> None:
        (x, y), r = self._pixel(center), radius * self.scale
        self.pen.ellipse((x - r, y - r, x + r, y + r), color)

    def text(self, center: Point, text: str, size: float, color: str = INK) -> None:
        font = ImageFont.load_default(max(1.0, size * self.scale))
        self.pen.text(self._pixel(center), " ".join(text.split()), color, font, anchor="mm")

    def array(self) -> Any:
        return np.array(self.image.reduce(_OVERSAMPLE))
