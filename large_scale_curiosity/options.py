"""Declares an option once, as a dataclass field, for flags, YAML keys and Python arguments."""

import dataclasses
import functools
import json
import math
import os
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import UsageError, suggestion

_SWITCH_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


def option(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
    incidental: bool = False,
) -> Any:
    """A dataclass field that users can set.

    Args:
        default: The value when nobody sets it.
        help: One line for `--help`.
        choices: The words allowed, if not all are.
        low: The least number allowed.
        high: The greatest number allowed.
        incidental: It has no effect on what is learnt, so a resumed run may change it.
    """
    details = {"help": help, "choices": choices, "low": low, "high": high, "incidental": incidental}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=details)
    return dataclasses.field(default=default, metadata=details)


@dataclasses.dataclass(frozen=True)
class Option:
    """What `option` declared, with the field's name and type."""

    field: str
    kind: type
    default: Any
    help: str
    choices: Sequence[str]
    low: float
    high: float
    incidental: bool

    @property
    def name(self) -> str:
        """The name that users write: `lambda` for the field `lambda_`."""
        return self.field.rstrip("_")

    def parse(self, value: Any) -> Any:
        """Turns text, or a value from YAML or Python, into a checked value of this type."""
        if value is None and self.default in (None, "", {}):
            return self.default
        if self.kind is bool:
            return self._switch(value)
        if self.kind in (int, float):
            return self._number(value)
        if self.kind is dict:
            return self._mapping(value)
        return self._text(value)

    def _refuse(self, value: Any, wanted: str, hint: str = "") -> UsageError:
        return UsageError(f"--{self.name} must be {wanted}, not {value!r}.{hint}")

    def _switch(self, value: Any) -> bool:
        word = str(value).strip().lower()
        if word not in _SWITCH_WORDS:
            raise self._refuse(value, "0 or 1")
        return _SWITCH_WORDS[word]

    def _number(self, value: Any) -> float:
        try:
            number = float(str(value))
        except ValueError:
            raise self._refuse(value, "a number") from None
        if not math.isfinite(number):
            raise self._refuse(value, "a finite number")
        if self.kind is int and not number.is_integer():
            raise self._refuse(value, "a whole number")
        if number < self.low:
            raise self._refuse(value, f"at least {self.low:,}")
        if number > self.high:
            raise self._refuse(value, f"at most {self.high:,}")
        return self.kind(number)

    def _mapping(self, value: Any) -> dict[str, Any]:
        try:
            # Through JSON, because the configuration has to be saved and read back.
            parsed = json.loads(value if isinstance(value, str) else json.dumps(value))
        except TypeError, ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise self._refuse(value, 'a JSON object, such as {"size": 8}')
        return parsed

    def _text(self, value: Any) -> str:
        if isinstance(value, bool):  # As YAML reads a bare `off` or `no`.
            if value or "off" not in self.choices:
                raise self._refuse(value, "text", " In YAML, put quotes round it.")
            return "off"
        if not isinstance(value, str | int | float | os.PathLike):
            raise self._refuse(value, "text")
        text = str(value)
        if not self.choices:
            return text
        word = text.strip().lower()
        if word not in self.choices:
            wanted = f"one of {', '.join(self.choices)}"
            raise self._refuse(value, wanted, suggestion(word, self.choices))
        return word


@functools.cache
def declared(group: type) -> dict[str, Option]:
    """The options of a dataclass, by the names that users write."""
    hints = typing.get_type_hints(group)
    found = {}
    for field in dataclasses.fields(group):
        if field.metadata:
            hint = hints[field.name]
            # `float | None` is a float, and `dict[str, Any]` a dict.
            kind = dict if typing.get_origin(hint) is dict else (*typing.get_args(hint), hint)[0]
            default = {} if kind is dict else field.default
            entry = Option(field.name, kind, default, **field.metadata)
            found[entry.name] = entry
    return found


def parse_fields(group: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Parses those of `values` that `group` declares into arguments for its constructor."""
    return {
        entry.field: entry.parse(values[name])
        for name, entry in declared(group).items()
        if name in values
    }


def values_of(instance: Any) -> dict[str, Any]:
    """An instance's options, by the names that users write."""
    group: type = type(instance)
    return {name: getattr(instance, entry.field) for name, entry in declared(group).items()}
