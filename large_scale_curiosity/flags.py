"""Turns declared options into command-line flags."""

import argparse
import functools
import re
import shutil
from collections.abc import Iterable
from typing import Any, NoReturn

from .config import GROUPS
from .errors import UsageError
from .graph.components import REGISTRIES
from .options import Option, declared
from .settings.synonyms import suggest_option

_METAVARS = {bool: "0|1", int: "N", float: "X", str: "TEXT", dict: "JSON"}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, and leaves out the flags that were not given."""

    def __init__(self, **arguments: Any) -> None:
        width = min(shutil.get_terminal_size().columns, 110)
        layout = functools.partial(
            argparse.RawDescriptionHelpFormatter, max_help_position=36, width=width
        )
        super().__init__(allow_abbrev=False, formatter_class=layout, **arguments)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # So that -1e-2 is no flag.

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def set_short_usage(self) -> None:
        """Names what is required, in place of argparse's page of every flag."""
        needed = [a for a in self._actions if a.required or not a.option_strings]
        words = [" ".join([*a.option_strings, str(a.metavar or a.dest.upper())]) for a in needed]
        self.usage = " ".join([self.prog, *words, "[flags]"])

    def parse(self, words: list[str]) -> dict[str, Any]:
        """Takes `--max-episode-steps` and `--max_episode_steps` alike, for every flag."""
        known = {_plain(flag): flag for flag in self._option_string_actions}
        tidy = []
        for word in words:
            flag, equals, value = word.partition("=")
            if flag.startswith("--") and len(flag) > 2:
                if _plain(flag) not in known:
                    hint = suggest_option(flag, known.values())
                    raise UsageError(f"There is no flag {flag}.{hint}")
                word = known[_plain(flag)] + equals + value
            tidy.append(word)
        return vars(self.parse_intermixed_args(tidy))

    def add_options(self, title: str, options: Iterable[Option], hidden: bool = False) -> None:
        """Values stay text here; `Option.parse` checks them, as it does those from YAML."""
        group = self.add_argument_group(title)
        for option in options:
            if f"--{option.name}" in self._option_string_actions:
                continue  # Two methods may share a flag.
            bare: dict[str, Any] = {"nargs": "?", "const": "1"} if option.kind is bool else {}
            group.add_argument(
                f"--{option.name}",
                default=argparse.SUPPRESS,
                metavar="WORD" if option.choices else _METAVARS[option.kind],
                help=argparse.SUPPRESS if hidden else _describe(option),
                **bare,
            )

    def add_training_options(self, shown: Iterable[type] | None = None) -> None:
        """Every option. If `shown` is given, `--help` lists those groups alone."""
        for group in GROUPS:
            hidden = shown is not None and group not in shown
            self.add_options(str(group.__doc__), declared(group).values(), hidden)
        for registry in REGISTRIES:
            owners: dict[type, list[str]] = {}
            for name in registry.names():
                owners.setdefault(registry[name].options, []).append(name)
            for own, names in owners.items():
                title = f"With --{registry.flag} {' or '.join(names)}"
                self.add_options(title, declared(own).values(), shown is not None)


def _plain(flag: str) -> str:
    return flag.replace("-", "_").lower()


def _describe(option: Option) -> str:
    choices = next((r.names() for r in REGISTRIES if r.flag == option.name), option.choices)
    default = int(option.default) if option.kind is bool else option.default
    text = option.help + (f": {', '.join(choices)}" if choices else "")
    return (text + ("" if default in (None, "", {}) else f" [{default}]")).replace("%", "%%")
