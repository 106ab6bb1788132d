"""Names the environment that a user's function makes, so that plots keep tasks apart."""

import dis
import functools
import inspect
import types
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from .factories import Given


def task_of(env: Any) -> str:
    """The Gymnasium id, or else the class, of an environment without its wrappers."""
    if isinstance(env, gymnasium.vector.SyncVectorEnv):
        env = env.envs[0].unwrapped
    return str(getattr(getattr(env, "spec", None), "id", type(env).__name__))


def function_of(factory: Callable[..., Any]) -> str:
    """Its name, the plain values that it holds, and a checksum of its code's names and constants.

    A value with `seed` in its name is left out, as runs that differ in it are one experiment.
    """
    values: dict[str, Any] = {}
    while isinstance(factory, functools.partial):
        values = dict(enumerate(factory.args)) | factory.keywords | values  # type: ignore[assignment]
        factory = factory.func
    name, words = getattr(factory, "__name__", type(factory).__name__), list[str]()
    if isinstance(factory, Given):
        name, spec = str(factory.env), getattr(factory.env, "spec", None)
        values = getattr(spec, "kwargs", {})
    elif inspect.isfunction(factory):
        held, parameters = inspect.getclosurevars(factory), inspect.signature(factory).parameters
        defaults = {key: parameter.default for key, parameter in parameters.items()}
        values = {**held.globals, **held.nonlocals, **defaults, **values}
        words = list(_words(factory.__code__))
    values = {k: v for key, x in values.items() for k, v in _entries(key, x, words).items()}
    plain = [f"{k}={v!r}" for k, v in values.items() if _is_plain(v) and "seed" not in str(k)]
    name = name.split(" object at ")[0].strip("<>")
    shown = [text for text in sorted(plain) if len(text) <= 40]
    return " ".join([name, *shown, f"#{zlib.crc32(repr([words, sorted(plain)]).encode()):08x}"[:5]])


def _words(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, types.CodeType):
            yield from _words(instruction.argval)
        elif instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and _is_plain(
            instruction.argval
        ):
            yield repr(instruction.argval)


def _entries(name: str, value: Any, words: list[str]) -> dict[str, Any]:
    """What the code reads of settings such as `args.size` or `config["size"]`."""
    if isinstance(value, np.generic | np.ndarray):
        return {name: value.tolist()}
    if isinstance(value, dict):
        return {f"{name}.{key}": each for key, each in value.items()}
    if _is_plain(value) or inspect.ismodule(value) or inspect.isclass(value):
        return {name: value}
    return {f"{name}.{word}": getattr(value, word) for word in words if hasattr(value, word)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)
