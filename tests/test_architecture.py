"""Imports point one way, and the core knows no component by name."""

import ast

from large_scale_curiosity.config import ENV_KINDS
from large_scale_curiosity.graph.components import REGISTRIES
from large_scale_curiosity.options import declared

from .helpers import ROOT

PACKAGE = ROOT / "large_scale_curiosity"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"flags", "commands", "standalone"},
    {"runtime"},
    {"store"},
    {"settings"},
    {"graph", "envs", "reports"},
    {"maths", "parts"},
    {"batch"},
    {"stacks", "digests"},
    {"config", "interfaces", "files"},
    {"options"},
    {"errors", "__version__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOLE_IMPORTERS = {"mpi4py": "runtime/mpi.py", "wandb": "reports/dashboards.py", "tensorflow": None}


def imports():
    """(file, absolute dotted name) for every import, those within functions too."""
    for file in PACKAGE.rglob("*.py"):
        home = file.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                start = [*home[: len(home) - level + 1]] if level else []
                for alias in node.names:
                    name = ".".join([*start, *filter(None, [module, alias.name])])
                    yield file.relative_to(PACKAGE), name.split(".")


def test_imports_point_downwards():
    checked = 0
    for file, name in imports():
        source = file.parts[0].removesuffix(".py")
        if name[0] == PACKAGE.name and source not in ("__init__", name[1]):
            assert DEPTH[source] < DEPTH[name[1]], f"{file} imports {'.'.join(name)}"
            checked += 1
    assert checked > 100


def test_heavy_libraries_have_one_door():
    """TensorFlow's is `graph.framework`, which loads it by name."""
    for file, name in imports():
        assert SOLE_IMPORTERS.get(name[0], file.as_posix()) == file.as_posix(), name


COMPONENT_FOLDERS = ("rewards", "episodic", "features", "policies", "encoders")
# Tables of other programs' and earlier releases' names, whose job is to name things.
TABLES = ("graph/checkpoint_names.py", "settings/migrations.py", "settings/synonyms.py")
# These name them as data: defaults, folders' names, the forks' files, or set experiments.
OUTSIDE = ("envs/", "store/", "config.py", "commands/check", "commands/bench", "commands/reproduce")


def is_component(file):
    return file.parent.name in COMPONENT_FOLDERS and file.stem not in ("base", "__init__")


def core_files():
    for file in PACKAGE.rglob("*.py"):
        if not (
            is_component(file) or file.relative_to(PACKAGE).as_posix().startswith(TABLES + OUTSIDE)
        ):
            yield file


def test_the_core_names_no_component_and_no_kind_of_environment():
    """Neither as a string, nor by one of its options, nor by importing its module."""
    components = {name: r[name] for r in REGISTRIES for name in r._built_in}
    options = {
        flag for r in REGISTRIES for c in r._built_in.values() for flag in declared(c.options)
    }
    # The English "none", TensorFlow's `concat` and `Hooks.warm_up_steps` are no one's own.
    strings = {*components, *options, *ENV_KINDS, "env_kind", "sound"} - {"none"}
    attributes = {*options, "env_kind"} - {"concat", "warm_up_steps"}
    assert {"rnd", "pix2pix", "errorlstm", "impala", "nthe", "mario"} < strings
    found, files = [], list(core_files())
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and node.value in strings:
                found.append((file.name, node.value))
            if isinstance(node, ast.Attribute) and node.attr in attributes:
                found.append((file.name, node.attr))
    modules = {(f.parent.name, f.stem) for f in PACKAGE.rglob("*.py") if is_component(f)}
    for file, name in imports():
        if PACKAGE / file in files and tuple(name[2:4]) in modules:
            found.append((file.name, ".".join(name)))
    assert found == [] and len(files) > 60
