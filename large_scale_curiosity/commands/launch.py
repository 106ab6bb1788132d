"""The command line that trains in a process of its own."""

import json
import sys
from collections.abc import Mapping
from typing import Any


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """One word for each option, so that no value can be taken for a flag."""
    return [
        f"--{name}={json.dumps(value) if isinstance(value, dict) else value}"
        for name, value in options.items()
        if value is not None
    ]


def training_command(options: Mapping[str, Any]) -> list[str]:
    return [sys.executable, "-m", "large_scale_curiosity", "train", *as_flags(options)]
