"""Lays out a video's pictures."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..interfaces import Array

_HEIGHT = 420  # Of a panel.
_CAPTION = 24
_TRACE = 110
_GAP = 8
_TRACE_STEPS = 150
_WIDEST_TILING = 1600
_PAPER, _INK, _LINE = (24, 24, 28), (225, 225, 225), (255, 170, 40)


def _image(picture: Array) -> Image.Image:
    """RGB for `[height, width, 3]`, and otherwise the first channel as grey."""
    return Image.fromarray(picture if picture.shape[-1] == 3 else picture[..., 0]).convert("RGB")


def tile(pictures: Array) -> Array:
    """`[N, height, width, channels]` in a near-square grid, as one RGB picture."""
    columns = math.ceil(math.sqrt(len(pictures)))
    height, width = pictures.shape[1] + 2, pictures.shape[2] + 2
    sheet = Image.new("RGB", (columns * width, math.ceil(len(pictures) / columns) * height), _INK)
    for number, picture in enumerate(pictures):
        sheet.paste(_image(picture), (number % columns * width + 1, number // columns * height + 1))
    sheet.thumbnail((_WIDEST_TILING, _WIDEST_TILING))
    return np.asarray(sheet)


class Dashboard:
    """Captioned panels side by side, above a moving trace of the intrinsic reward."""

    def __init__(self, with_trace: bool) -> None:
        self._with_trace = with_trace
        self._rewards: deque[float] = deque(maxlen=_TRACE_STEPS)
        self._font = ImageFont.load_default(15)

    def draw(self, panels: Mapping[str, Array], reward: float) -> Array:
        widths = [round(_HEIGHT * p.shape[1] / p.shape[0]) for p in panels.values()]
        height = _CAPTION + _HEIGHT + _GAP + (_CAPTION + _TRACE) * self._with_trace
        sheet = Image.new("RGB", (sum(widths) + _GAP * (len(widths) + 1), height), _PAPER)
        pen, left = ImageDraw.Draw(sheet), _GAP
        for (caption, picture), width in zip(panels.items(), widths, strict=True):
            enlarged = _image(picture).resize((width, _HEIGHT), Image.Resampling.NEAREST)
            sheet.paste(enlarged, (left, _CAPTION))
            pen.text((left, 3), caption, _INK, self._font)
            left += width + _GAP
        if self._with_trace:
            self._draw_trace(pen, sheet.size, reward)
        return np.asarray(sheet)

    def _draw_trace(self, pen: ImageDraw.ImageDraw, size: tuple[int, int], reward: float) -> None:
        """The scale follows the steps in view, and always includes 0."""
        self._rewards.append(reward)
        low, high = min(0.0, *self._rewards), max(1e-12, *self._rewards)
        caption = f"intrinsic reward {reward:.3g}  (scale {low:.3g} to {high:.3g})"
        pen.text((_GAP, size[1] - _TRACE - _CAPTION), caption, _INK, self._font)
        xs = np.linspace(_GAP, size[0] - _GAP, _TRACE_STEPS)[-len(self._rewards) :]
        ys = np.interp(self._rewards, (low, high), (size[1] - _GAP, size[1] - _TRACE))
        pen.line(list(zip(xs.tolist(), ys.tolist(), strict=True)), _LINE, 2)
