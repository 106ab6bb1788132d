"""Lays out a video's pictures."""

import math
from collections.abc import Mapping, Sequence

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
_FONT = ImageFont.load_default(15)


def _image(picture: Array) -> Image.Image:
    """RGB for `[height, width, 3]`, and otherwise the first channel as grey."""
    return Image.fromarray(picture if picture.shape[-1] == 3 else picture[..., 0]).convert("RGB")


def tile(pictures: Array, step: int, scores: Array) -> Array:
    """`[N, height, width, channels]` in a near-square grid, each with its score, as one picture."""
    columns = math.ceil(math.sqrt(len(pictures)))
    height, width = pictures.shape[1] + 2, pictures.shape[2] + 2
    grid = Image.new("RGB", (columns * width, math.ceil(len(pictures) / columns) * height), _INK)
    corners = np.array([[n % columns * width, n // columns * height] for n in range(len(pictures))])
    for (left, top), picture in zip(corners.tolist(), pictures, strict=True):
        grid.paste(_image(picture), (left + 1, top + 1))
    grid.thumbnail((_WIDEST_TILING, _WIDEST_TILING))
    sheet = Image.new("RGB", (grid.width, grid.height + _CAPTION), _PAPER)
    sheet.paste(grid)
    pen, shrunk = ImageDraw.Draw(sheet), grid.width / (columns * width)
    for corner, score in zip(corners * shrunk + 4, scores, strict=True):
        pen.text(tuple(corner), f"{score:.4g}", _LINE, _FONT, stroke_width=1, stroke_fill=0)
    pen.text((_GAP, grid.height + 3), f"step {step + 1:,}", _INK, _FONT)
    return np.asarray(sheet)


class Dashboard:
    """Captioned panels side by side, above the step, the score and a moving trace of the bonus.

    The trace has one scale for all of `bonuses`, which always includes 0.
    """

    def __init__(self, bonuses: Sequence[float] | None) -> None:
        self._bonuses = bonuses
        self._range = min([0.0, *(bonuses or ())]), max([1e-12, *(bonuses or ())])

    def draw(self, panels: Mapping[str, Array], step: int, score: float) -> Array:
        widths = [round(_HEIGHT * p.shape[1] / p.shape[0]) for p in panels.values()]
        height = 2 * _CAPTION + _HEIGHT + _GAP + (_CAPTION + _TRACE) * bool(self._bonuses)
        sheet = Image.new("RGB", (sum(widths) + _GAP * (len(widths) + 1), height), _PAPER)
        pen, left = ImageDraw.Draw(sheet), _GAP
        for (caption, picture), width in zip(panels.items(), widths, strict=True):
            how = Image.Resampling.NEAREST if len(picture) <= _HEIGHT else Image.Resampling.BOX
            sheet.paste(_image(picture).resize((width, _HEIGHT), how), (left, _CAPTION))
            pen.text((left, 3), caption, _INK, _FONT)
            left += width + _GAP
        status = f"step {step + 1:,}    score {round(score, 3):,.10g}"
        pen.text((_GAP, _CAPTION + _HEIGHT + _GAP), status, _INK, _FONT)
        if self._bonuses:
            self._draw_trace(
                pen, sheet.size, self._bonuses[max(step + 1 - _TRACE_STEPS, 0) : step + 1]
            )
        return np.asarray(sheet)

    def _draw_trace(
        self, pen: ImageDraw.ImageDraw, size: tuple[int, int], latest: Sequence[float]
    ) -> None:
        caption = "intrinsic reward {:.3g}  (scale {:.3g} to {:.3g})".format(
            latest[-1], *self._range
        )
        pen.text((_GAP, size[1] - _TRACE - _CAPTION), caption, _INK, _FONT)
        xs = np.linspace(_GAP, size[0] - _GAP, _TRACE_STEPS)[-len(latest) :]
        ys = np.interp(latest, self._range, (size[1] - _GAP, size[1] - _TRACE))
        pen.line(list(zip(xs.tolist(), ys.tolist(), strict=True)), _LINE, 2)
