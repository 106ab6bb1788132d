"""The public names, as a script or a notebook uses them."""

import inspect
import re

import pytest

import large_scale_curiosity
from large_scale_curiosity import Bonus, evaluate, train, video

from . import helpers
from .helpers import ROOT, STEPS, TOY


def test_a_callback_hears_each_row_and_can_end_the_run(toy_run, tmp_path, capsys):
    heard = []

    def listen(row):
        heard.append(row)
        return False if row["n_updates"] == 2 else None

    _, folder = train(logdir=tmp_path, num_timesteps=6 * STEPS, callback=listen, quiet=True, **TOY)
    assert capsys.readouterr() == ("", "") and "rollout" in (folder / "log.txt").read_text()
    assert [row["opt_ent"] for row in heard] == helpers.column(folder, "opt_ent") and len(
        heard
    ) == 2
    assert helpers.checkpoints(folder)[-1].name == "update-00000002"
    train(TOY["env"], resume=folder)
    helpers.assert_same_run(toy_run.folder, folder)


def test_evaluate_and_video_take_a_function(toy_run, tmp_path):
    from .toys import Rich

    found = evaluate(toy_run.folder, 4, env=Rich)
    assert found.lengths == [10] * 4 and found.mean == pytest.approx(sum(found.scores) / 4)
    assert video(toy_run.folder, tmp_path / "a.gif", env=Rich).steps == 10


def test_the_api_page_has_every_name_and_argument():
    page = (ROOT / "docs/api.md").read_text()
    public = {name: getattr(large_scale_curiosity, name) for name in large_scale_curiosity.__all__}
    public |= {f"Bonus.{name}": getattr(Bonus, name) for name in "reward update reset save".split()}
    for name, thing in public.items():
        if not (inspect.isfunction(thing) or inspect.ismethod(thing)):
            assert f"`{name}`" in page
            continue
        written = re.search(rf"`{name}\((.*?)\)`", page, re.DOTALL)
        assert written, name
        parameters = inspect.signature(thing).parameters
        arguments = re.findall(r"(?:^|, )\**(\w+)", " ".join(written[1].split()))
        assert arguments == [each for each in parameters if each != "self"], name
        assert all(p.annotation is not p.empty for p in parameters.values() if p.name != "self")
