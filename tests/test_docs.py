"""The commands and programs in the docs run, page by page, at a small size."""

import re
import shlex
import subprocess
import sys

import pytest

from large_scale_curiosity.cli import main
from large_scale_curiosity.settings.resolve import all_options

from . import helpers
from .helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = helpers.as_flags(helpers.ATARI | {"num_timesteps": 64})
MADE_SMALL = {
    "train": SMALL,
    "reproduce": SMALL,
    "evaluate": ["--episodes", "2", "--max_episode_steps", "25"],
    "video": ["--steps", "5"],
    "plot": [],
    "explore": ["--steps", "20"],
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_line(line):
    """Lines for other programs, and those that need a file of the user's, are left out."""
    words = shlex.split(line.replace("python run.py", "curiosity train"), comments=True)
    if "curiosity" not in words or words[0] == "docker" or "path/to" in line:
        return
    launcher, words = words[: words.index("curiosity")], words[words.index("curiosity") + 1 :]
    if words[0] not in MADE_SMALL:
        return
    small = ["--num_timesteps", "128"] if "--resume" in words else MADE_SMALL[words[0]]
    small = small + ["--warm_up_steps", "16"] * ("rnd" in words)
    if words[0] == "reproduce" and words[1] in (
        "multiroom",
        "keycorridor",
        "television",
        "coverage",
    ):
        small = ["--dry_run"]
    if launcher:
        subprocess.run(
            [*map(str, helpers.MPICH), sys.executable, ROOT / "run.py", *words[1:], *small],
            check=True,
        )
    else:
        assert main(words + small) == 0, line


@pytest.mark.slow
@pytest.mark.usefixtures("brief_statistics")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in blocks(page):
        if language == "yaml":  # Its first line is a comment with the file's name.
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], check=True)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line)


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_figures_inline(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs/examples/two_bonuses.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("STEPS = 40_000", "STEPS = 3072").replace(
            "range(3)", "[0]"
        )
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert any("100%|" in output.get("text", "") for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_option_is_in_the_docs():
    text = " ".join(page.read_text() for page in PAGES).replace(
        "max-episode-steps", "max_episode_steps"
    )
    assert [name for name in all_options() if not re.search(rf"--{name}\b", text)] == []
