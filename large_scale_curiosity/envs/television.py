"""A screen on a wall of a first-person maze, drawn into the player's view in perspective."""

import numpy as np

from ..interfaces import Array

_CHANNEL_SHAPE = (6, 8, 3)
_PIXEL_ASPECT = 1.2  # Doom draws heights this much taller than widths.
_OFF = 20


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _hits(eye: Array, rays: Array, segments: Array) -> tuple[Array, Array]:
    """Where `rays` `[R, 2]` meet `segments` `[S, 2 ends, 2]`.

    Returns:
        How far along the ray, infinite for a miss, and how far along the segment; `[R, S]`.
    """
    to_start, along = segments[:, 0] - eye, segments[:, 1] - segments[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = _cross(rays[:, None], along)
        depth, place = _cross(to_start, along) / slant, _cross(to_start, rays[:, None]) / slant
    return np.where((depth > 0) & (place >= 0) & (place <= 1), depth, np.inf), place


class Television:
    """Shows blocks of random colour until its channel is changed, or a dark screen if off.

    Args:
        ends: Its left and right ends on the map, `[2, 2]`.
        heights: Those of its bottom and its top.
        walls: What can hide it, `[S, 2, 2]`.
        on: Whether it works.
    """

    def __init__(self, ends: Array, heights: tuple[float, float], walls: Array, on: bool) -> None:
        self._ends, self._heights, self._walls, self._on = ends, heights, walls, on
        self._channel = np.full(_CHANNEL_SHAPE, _OFF, np.uint8)

    def change_channel(self, rng: np.random.Generator) -> None:
        if self._on:
            self._channel = rng.integers(256, size=_CHANNEL_SHAPE, dtype=np.uint8)

    def draw(self, view: Array, eye: Array, eye_height: float, angle: float) -> float:
        """Paints it into a view 90° wide, facing `angle` radians. Returns the share covered."""
        height, width, _ = view.shape
        forward, right = np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])
        rays = forward + np.outer((np.arange(width) + 0.5) / (width / 2) - 1, right)
        depth, across = (found[:, 0] for found in _hits(eye, rays, self._ends[None]))
        columns = np.flatnonzero(np.isfinite(depth))
        if len(columns):
            columns = columns[depth[columns] < _hits(eye, rays[columns], self._walls)[0].min(1)]
        slopes = (height / 2 - np.arange(height) - 0.5) / (_PIXEL_ASPECT * width / 2)
        bottom, top = self._heights
        down = (top - eye_height - np.outer(slopes, depth[columns])) / (top - bottom)
        rows, seen = np.nonzero((down >= 0) & (down < 1))
        cell_y = (down[rows, seen] * _CHANNEL_SHAPE[0]).astype(int)
        cell_x = (
            (across[columns[seen]] * _CHANNEL_SHAPE[1]).astype(int).clip(0, _CHANNEL_SHAPE[1] - 1)
        )
        view[rows, columns[seen]] = self._channel[cell_y, cell_x]
        return len(rows) / (height * width)
