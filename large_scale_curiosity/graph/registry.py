"""What methods, feature spaces, policies and encoders have in common, and where they are found."""

import functools
import importlib
import importlib.metadata
import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from ..config import Config, NoOptions
from ..errors import UsageError, suggestion
from ..interfaces import Spaces


@dataclass(frozen=True)
class Component:
    """An exchangeable part of the agent.

    Attributes:
        build: Makes its part of the graph. Its last argument is its options.
        options: A frozen dataclass of `option` fields, which become flags.
        defaults: Its own defaults for general flags.
        settle: Checks the configuration and completes it, given the flags that the user set.
        check_spaces: Refuses an environment that it cannot work with.
        bytes_per_step: What it keeps for each step of a rollout, for the check of memory.
    """

    build: Callable[..., Any]
    options: type = NoOptions
    defaults: Mapping[str, Any] = field(default_factory=dict)
    settle: Callable[[Config, Collection[str]], Config] = lambda config, given: config
    check_spaces: Callable[[Config, Spaces], None] = lambda config, spaces: None
    bytes_per_step: Callable[[Config], float] = lambda config: 0


@functools.cache
def _entry_points() -> Any:
    return importlib.metadata.entry_points()


class Registry[C: Component]:
    """The components of one kind: built in, registered by a script, or from a package.

    Args:
        flag: The flag that chooses one.
        options_field: The field of `Config` that holds its options.
        package: Any module of this package offers components by name in its `BUILT_IN`.
        group: The entry-point group under which an installed package offers them.
    """

    def __init__(self, flag: str, options_field: str, package: str, group: str) -> None:
        self.flag = flag
        self.options_field = options_field
        self._package = package
        self._group = group
        self._registered: dict[str, C] = {}

    @functools.cached_property
    def _built_in(self) -> dict[str, C]:
        found: dict[str, C] = {}
        for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
            loaded = importlib.import_module(f"{self._package}.{module.name}")
            found |= getattr(loaded, "BUILT_IN", {})
        return found

    @functools.cached_property
    def _installed(self) -> dict[str, importlib.metadata.EntryPoint]:
        return {entry.name.lower(): entry for entry in _entry_points().select(group=self._group)}

    def register(self, name: str, component: C) -> None:
        """Offers a component to `train` and `load_agent` in this process, in any letter case."""
        name = name.strip().lower()
        if name in self._built_in:
            raise UsageError(f"--{self.flag} {name} is built in. Choose another name.")
        self._registered[name] = self._checked(name, component)

    def _checked(self, name: str, component: Any) -> C:
        (kind,) = get_args(vars(self)["__orig_class__"])  # The `Method` of `Registry[Method]`.
        if not isinstance(component, kind):
            raise UsageError(
                f"The plug-in for --{self.flag} {name} must be an instance of {kind.__name__}, "
                f"not {component!r}."
            )
        checked: C = component
        return checked

    def built_in_defaults(self, name: str) -> Mapping[str, Any]:
        """Those of a built-in component, and none for another name. It loads no plug-in."""
        return self._built_in[name].defaults if name in self._built_in else {}

    def names(self) -> list[str]:
        return sorted({*self._built_in, *self._registered, *self._installed})

    def __getitem__(self, name: str) -> C:
        if found := self._built_in.get(name) or self._registered.get(name):
            return found
        if name in self._installed:
            return self._checked(name, self._installed[name].load())
        names = self.names()
        raise UsageError(
            f"--{self.flag} must be one of {', '.join(names)}, not {name!r}."
            + suggestion(name, names)
        )

    def of(self, config: Config) -> C:
        """The one that a configuration chooses."""
        return self[getattr(config, self.flag)]
