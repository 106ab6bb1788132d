"""Configuration files: a `defaults` block and named overlays, or one flat block of options."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from .. import files
from ..config import Config
from ..envs.names import PYTHON_FACTORY, runs_code
from ..errors import UsageError, suggestion
from .migrations import flags_from_format_1
from .resolve import all_options, tidy_names

ABOUT = "about"
"""The block in which a run records its versions. It sets nothing."""

GRID = "grid"

_LARGEST_FILE = 1_000_000
_MOST_VALUES = 100_000
_EXPONENT = re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$")


class _Loader(yaml.SafeLoader):
    """Refuses a key written twice, of which YAML's own loader silently keeps the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value} is written twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes the text that `_Loader` would take for a number."""


def _number(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """Reads numbers in base ten. YAML 1.1 has 010 for 8 and 1:30 for 90, and 1e-4 for text."""
    text = re.sub(r"(?i)\.(?=inf$|nan$)", "", node.value)
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return node.value


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+0123456789."))


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file. Nothing in the file is run."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"{path} is over {_LARGEST_FILE:,} bytes: not a configuration.")
        content = yaml.load(path.read_bytes(), _Loader)
        _count_values(content, _MOST_VALUES)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise UsageError(f"{path}, line {line}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not YAML text: {str(error).splitlines()[0]}.") from None
    except RecursionError, OverflowError:
        raise UsageError(f"{path} expands to over {_MOST_VALUES:,} values.") from None
    if not isinstance(content, dict):
        raise UsageError(f"{path} must hold `option: value` lines.")
    return content


def _count_values(value: Any, budget: int) -> int:
    """What is left of the budget. Aliases can make a small file huge, or endless."""
    if budget <= 0:
        raise OverflowError
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            budget = _count_values(item, budget)
    return budget - 1


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """`overlay` wins, and mappings within merge in the same way."""
    merged = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def is_format_1(about: Mapping[str, Any]) -> bool:
    """Whether a run of that format wrote this block. Later ones name theirs."""
    return "versions" in about and "format" not in about


def read_blocks(path: Path) -> dict[str, dict[str, Any]]:
    """A file's blocks of options by name. Options outside any block belong to `defaults`."""
    options, blocks, loose = all_options(), {}, {}
    for key, value in read_yaml(path).items():
        name = str(key).strip().lower()
        if name == "defaults" or (
            isinstance(value, dict) and name.replace("-", "_") not in options
        ):
            if name in blocks:
                raise UsageError(f"{path}: the block {name} is written twice.")
            blocks[name] = value or {}
        else:
            loose[key] = value
    about = blocks.pop(ABOUT, {})
    blocks.pop(GRID, None)
    if not isinstance(blocks.get("defaults", {}), dict):
        raise UsageError(f"{path}: `defaults` must hold `option: value` lines.")
    for name in blocks if "defaults" not in blocks else ():
        if hint := suggestion(name, ["defaults"]):
            raise UsageError(f"{path} has a block {name!r}, but no defaults.{hint}")
    try:
        tidy = {name: tidy_names(block) for name, block in blocks.items()}
        inside, outside = tidy.get("defaults", {}), tidy_names(loose)
        for name in inside.keys() & outside.keys():
            raise UsageError(f"The option {name} is given twice.")
        flags = outside | inside
        return tidy | {"defaults": flags_from_format_1(flags) if is_format_1(about) else flags}
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


@functools.cache
def built_in_presets() -> dict[str, dict[str, Any]]:
    blocks = read_blocks(files.DATA / "presets.yaml")
    return {name: block for name, block in blocks.items() if name != "defaults"}


def layered(file: Path | None, presets: Sequence[str], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The file's defaults, under each preset in turn, under the flags."""
    return layer(read_blocks(file) if file else {"defaults": {}}, presets, flags)


def layer(
    blocks: dict[str, dict[str, Any]], presets: Sequence[str], flags: Mapping[str, Any]
) -> dict[str, Any]:
    values = blocks["defaults"]
    known = built_in_presets() | blocks if presets else {}
    for preset in presets:
        if preset.lower() not in known:
            raise UsageError(f"There is no preset {preset!r}.{suggestion(preset, known)}")
    flags, names = tidy_names(flags), [preset.lower() for preset in presets]
    chosen = functools.reduce(merge, [values, *(known[name] for name in names), flags])
    method = str(chosen.get("method", Config.method)).strip().lower()
    for name in names:  # The block `name/method` adds what suits one method.
        values = merge(merge(values, known[name]), known.get(f"{name}/{method}", {}))
    refuse_stored_code(values, flags)
    if "env_args" in flags:
        flags["env_args"] = all_options()["env_args"].parse(flags["env_args"])
    return merge(values, flags)


def refuse_stored_code(stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """A file may name an environment, but never a module to import."""
    env = str(stored.get("env", ""))
    if runs_code(env) and "env" not in given:
        again = "train(env=…) or --env module:function" if env == PYTHON_FACTORY else f"--env {env}"
        raise UsageError(
            f"This environment is made by your own code, which we never run from a file. Give it "
            f"again, with {again}."
        )


def to_yaml(flags: Mapping[str, Any], about: Mapping[str, Any]) -> str:
    blocks = {"defaults": dict(flags), ABOUT: dict(about)}
    return yaml.dump(blocks, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
