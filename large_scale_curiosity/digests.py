"""64-bit digests, by which states are told apart. Unlike `hash`, every process gets the same."""

import hashlib
import json
from typing import Any

import numpy as np

from .interfaces import Array

PREFIX = "digest:"
"""Before the name of an entry of `info`, it asks for `of_value` of that entry."""

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _of_bytes(data: Any) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def of_rows(table: Array) -> Array:
    """uint64 `[R]`, from `[R, …]`."""
    table = table + 0 if table.dtype.kind == "f" else table  # −0.0 becomes 0.0.
    return np.frombuffer(b"".join(map(_of_bytes, np.ascontiguousarray(table))), np.uint64)


def of_sequences(digests: Array) -> Array:
    """One for all of the last axis, in its order."""
    joined: Array = digests @ np.cumprod(np.full(digests.shape[-1], _ODD))
    return joined


def of_value(value: Any) -> Array:
    """Four whole numbers, which float32 holds exactly, for numbers, text or any nest of them."""
    return np.frombuffer(_of_bytes(_as_text(value).encode()), np.uint16)


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(_as_text, value))
    if isinstance(value, bytes):
        return value.hex()
    raise ValueError(f"states cannot be told apart by a {type(value).__name__}")
