"""Imports point one way."""

import ast

from .helpers import ROOT

PACKAGE = ROOT / "large_scale_curiosity"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"flags", "commands"},
    {"runtime"},
    {"store"},
    {"settings"},
    {"graph", "envs", "reports"},
    {"maths"},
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
