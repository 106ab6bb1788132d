"""What MiniGrid's spaces do not say: that its cells are categories, and where the agent is."""

import sys
from typing import Any

import numpy as np
from gymnasium import spaces

from .layers import attribute, is_envpool

_CATEGORIES = (11, 6, 3)  # Objects, colours, and a door's states.
_HEADINGS = 4


def is_mission(name: str, env: Any) -> bool:
    """EnvPool gives the mission's text as bytes."""
    return name == "mission" and is_envpool(env) and bool(attribute(env, "agent_view_size"))


def hidden(simulator: Any, key: str) -> Any:
    """MiniGrid's `position`, or its whole `grid` but for the walls, which never change."""
    if key not in ("position", "grid") or not hasattr(simulator, "agent_pos"):
        return None
    position = [int(each) for each in simulator.agent_pos]
    if key == "position":
        return position
    things = enumerate([*simulator.grid.grid, simulator.carrying])
    cells = [(place, thing.encode()) for place, thing in things if thing and thing.type != "wall"]
    return position, simulator.agent_dir, cells


def with_true_bounds(space: spaces.Space[Any], env: Any) -> spaces.Space[Any]:
    """`space`, narrowed to MiniGrid's categories if it holds `env`'s partial or full view."""
    view = attribute(env, "agent_view_size")
    if not view or not isinstance(space, spaces.Box) or space.dtype != np.uint8:
        return space
    objects, colours, states = _CATEGORIES
    if constants := sys.modules.get("minigrid.core.constants"):  # Users add their own objects.
        tables = constants.OBJECT_TO_IDX, constants.COLOR_TO_IDX, constants.STATE_TO_IDX
        objects, colours, states = (max(table.values()) + 1 for table in tables)
    grid = (attribute(env, "width"), attribute(env, "height"))
    cells = space.shape[-3:]
    if cells == (view, view, objects + colours + states):  # Already one-hot.
        return spaces.Box(0, 1, space.shape, np.uint8)
    if grid in (cells[:2], cells[1:]):  # The full view has the agent's heading as its state.
        states = max(states, _HEADINGS)
    highest = np.array([objects, colours, states], np.uint8) - 1
    if cells in ((3, view, view), (3, *grid)):
        highest = highest[:, None, None]
    elif cells not in ((view, view, 3), (*grid, 3)):
        return space
    return spaces.Box(0, np.broadcast_to(highest, space.shape), space.shape, np.uint8)
