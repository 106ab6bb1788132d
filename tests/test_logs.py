"""The log files: their size, and what a resume makes of them whatever was done in between."""

import copy
import csv
import io
import json
import math
import shutil
import threading
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from large_scale_curiosity import train
from large_scale_curiosity.cli import main
from large_scale_curiosity.interfaces import Episode
from large_scale_curiosity.reports.journal import Journal
from large_scale_curiosity.reports.logs import Logs
from large_scale_curiosity.reports.progress_reader import ProgressTable
from large_scale_curiosity.reports.tally import Tally
from large_scale_curiosity.settings.resolve import resolve

from . import helpers
from .helpers import STEPS, TOY

ENVS = 2
START = 1000.0
TABLES = ["progress.csv", "00.monitor.csv", "01.monitor.csv"]
FILES = [*TABLES, "log.txt", "log-rank001.txt"]


def stored(state):
    return json.loads(json.dumps(state))


def in_german(content):
    """As a German spreadsheet saves a table."""
    text = io.StringIO()
    rows = csv.reader(content.decode().splitlines())
    csv.writer(text, delimiter=";").writerows([c.replace(".", ",") for c in row] for row in rows)
    return text.getvalue().encode()


REFORMATS = {
    "title row": lambda content: b"My best run\n" + content,
    "semicolons": in_german,
    "byte-order mark": lambda content: b"\xef\xbb\xbf" + content,
    "CRLF": lambda content: content.replace(b"\n", b"\r\n"),
    "blank lines": lambda content: content.replace(b"\n", b"\n\n"),
}
EDITS = REFORMATS | {
    "a digit": lambda content: content.replace(b"5", b"6", 1),
    "a last line": lambda content: content + b"mean,3\n",
    "sorted": lambda content: b"".join(sorted(content.splitlines(keepends=True), reverse=True)),
    "UTF-16": lambda content: content.decode().encode("utf-16"),
}


@pytest.fixture
def still_clock(monkeypatch):
    """Monitor files hold the time at which the run began."""
    monkeypatch.setattr(time, "time", lambda: START)


def log(folder, updates, state=None):
    """Logs these updates of two ranks. Returns the state after each, and the remarks."""
    folder.mkdir(exist_ok=True)
    logs, states = Logs(folder, "toy", ENVS, state, 10 * (updates[0] - 1)), {}
    for n in updates:
        row = {"n_updates": n, "timesteps": 10 * n, "ev": n / 8}
        row |= {"Rooms": "[0, 1]"} if n >= 2 else {}
        row |= {"eval_mean": n + 0.5} if n >= 4 else {}
        logs.write([row, row], [Episode(env, n + 0.25, 7, START + n + 0.5) for env in range(ENVS)])
        states[n] = stored(logs.get_state())
    logs.close()
    return states, " ".join(logs.remarks)


def contents(folder, names=FILES):
    return {name: (folder / name).read_bytes() for name in names}


def aside(folder):
    return sorted(path.read_bytes() for path in folder.glob("set-aside/*"))


def change(folder, names, edit):
    for name in names:
        (folder / name).write_bytes(edit((folder / name).read_bytes()))
    return sorted(contents(folder, names).values())


@pytest.fixture
def unbroken(tmp_path_factory, still_clock):
    folder = tmp_path_factory.mktemp("unbroken")
    log(folder, range(1, 7))
    return contents(folder)


@pytest.fixture
def killed(tmp_path, still_clock):
    """The checkpoint of update 3, in a run that went on to update 5 and gained a column."""
    return log(tmp_path, range(1, 6))[0][3]


@pytest.fixture
def without_record(tmp_path, killed):
    """The same checkpoint in format 1."""
    (tmp_path / "logs.record").unlink()
    return {key: killed[key] for key in ("started", "rows", "sizes")}


def test_the_files_are_in_baselines_formats(unbroken):
    assert unbroken["progress.csv"].decode().splitlines()[:3] == [
        "n_updates,timesteps,ev,Rooms,eval_mean",
        "1,10,0.125,,",
        '2,20,0.25,"[0, 1]",',
    ]
    header = b'#{"t_start": 1000.0, "env_id": "toy"}\nr,l,t\n'
    assert unbroken["01.monitor.csv"].startswith(header + b"1.25,7,1.5\n2.25,7,2.5\n")


@pytest.mark.parametrize("edit", EDITS)
def test_changed_files_are_set_aside_and_rebuilt(edit, tmp_path, killed, unbroken):
    theirs = change(tmp_path, FILES, EDITS[edit])
    _, remarks = log(tmp_path, range(4, 7), killed)
    assert contents(tmp_path) == unbroken and aside(tmp_path) == theirs
    assert "set-aside/00.monitor-1.csv" in remarks


@pytest.mark.parametrize("seed", range(10))
def test_files_that_are_whole_cut_or_deleted_are_rebuilt(seed, tmp_path, killed, unbroken):
    rng = np.random.default_rng(seed)
    change(tmp_path, rng.choice(FILES, seed % 4), lambda text: text[: rng.integers(len(text) + 1)])
    for name in rng.choice(FILES, seed % 3, replace=False):
        (tmp_path / name).unlink()
    change(tmp_path, ["logs.record"], lambda text: text + b'{"text": {"log.t')
    _, remarks = log(tmp_path, range(4, 7), killed)
    assert contents(tmp_path) == unbroken and not aside(tmp_path) and not remarks


def test_nothing_of_the_users_is_written_over(tmp_path, killed):
    (tmp_path / "00 copy.monitor.csv").write_text("mine")
    theirs = []
    for edit in ("CRLF", "title row"):
        theirs += change(tmp_path, ["progress.csv"], EDITS[edit])
        log(tmp_path, [4], killed)
    assert aside(tmp_path) == sorted(theirs)
    assert (tmp_path / "00 copy.monitor.csv").read_text() == "mine"


def test_a_new_column_sets_aside_a_file_changed_during_the_run(tmp_path):
    logs = Logs(tmp_path, "toy", 1)
    logs.write([{"timesteps": 1}], [])
    theirs = change(tmp_path, ["progress.csv"], EDITS["title row"])
    logs.write([{"timesteps": 2, "ev": 0.5}], [])
    logs.close()
    assert (tmp_path / "progress.csv").read_text() == "timesteps,ev\n1,\n2,0.5\n"
    assert aside(tmp_path) == theirs


def test_a_run_without_a_checkpoint_begins_its_logs_again(tmp_path, killed, unbroken):
    log(tmp_path, range(1, 7))
    assert contents(tmp_path) == unbroken and not aside(tmp_path)


def test_a_record_writes_only_to_logs(tmp_path, killed):
    (tmp_path / "config.yaml").write_text("mine")
    change(tmp_path, ["logs.record"], lambda text: text + b'{"text": {"config.yaml": "mine"}}\n')
    log(tmp_path, [4], killed)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_damaged_record_is_made_again_from_the_files(tmp_path, killed, unbroken):
    damaged = change(tmp_path, ["logs.record"], EDITS["a digit"])
    _, remarks = log(tmp_path, range(4, 7), killed)
    assert contents(tmp_path) == unbroken and aside(tmp_path) == damaged
    assert "logs.record is missing or damaged" in remarks


def test_an_older_run_gains_a_record(tmp_path, without_record, unbroken):
    assert log(tmp_path, [4], without_record)[1] == "" and not aside(tmp_path)
    for name in FILES:  # It was killed again before it saved.
        (tmp_path / name).unlink()
    assert log(tmp_path, range(4, 7), without_record)[1] == ""
    assert contents(tmp_path) == unbroken


@pytest.mark.parametrize("edit", REFORMATS)
def test_an_older_runs_tables_are_read_back(edit, tmp_path, without_record, unbroken):
    theirs = change(tmp_path, TABLES, REFORMATS[edit])
    _, remarks = log(tmp_path, range(4, 7), without_record)
    assert contents(tmp_path) == unbroken and aside(tmp_path) == theirs
    assert "cannot rebuild values that were rounded or edited" in remarks


def test_an_older_run_says_what_it_cannot_rebuild(tmp_path, without_record):
    theirs = change(tmp_path, ["progress.csv"], lambda text: text.replace(b"1,10,0.125,,\n", b""))
    theirs += change(tmp_path, ["01.monitor.csv"], lambda text: text.replace(b".25,", b".2,"))
    (tmp_path / "00.monitor.csv").unlink()
    _, remarks = log(tmp_path, [4], without_record)
    assert "cannot rebuild 1 of the 3 rows of progress.csv" in remarks
    assert [row["n_updates"] for row in helpers.rows(tmp_path)] == ["2", "3", "4"]
    for name, lines in helpers.episodes(tmp_path).items():
        assert f"the earlier episodes of {name}" in remarks and lines == ["r,l", "4.25,7"]
    assert aside(tmp_path) == sorted(theirs)


def with_summaries(*summaries):
    return [Episode(0, 1.0, 5, START, summary) for summary in summaries]


def journal_in(folder, updates=0, state=None):
    config = resolve({"envs_per_process": 2, "nsteps_per_seg": 16, "nminibatches": 1})
    return Journal(folder, config, 1, updates * STEPS, state)


def write(journal, update, *summaries):
    row = {"n_updates": update, "timesteps": update * STEPS}
    journal.write([row], with_summaries(*summaries), {})


def test_rows_stay_small_whatever_a_set_holds(tmp_path):
    journal = journal_in(tmp_path)
    write(journal, 1, {"cells": {(x, 0) for x in range(50_000)}, "names": {"a" * 100_000}})
    journal.close()
    (row,) = helpers.rows(tmp_path)
    assert [row[k] for k in ("cells", "cells_total", "names")] == [
        "set of 50000",
        "50000",
        "set of 1",
    ]
    assert sum(path.stat().st_size for path in tmp_path.iterdir() if path.is_file()) < 4000


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        ([{"b", 10, (1, "x")}, {9.5, (1, 2), None}], "[9.5, 10, 'b', (1, 2), (1, 'x'), None]"),
        ([{float("nan"), (float("nan"),)}, {float("nan"), math.inf}], "[inf, (nan,), nan]"),
        ([2.0, {1}], "[1, 2.0]"),
        ([math.inf, 1.0], "inf"),
        ([math.inf, -math.inf], "nan"),
        ([1e308, 1e308], "1e+308"),
    ],
)
def test_odd_summaries_are_logged_and_resumed(values, cell, tmp_path):
    state = None
    for update in (1, 2):
        journal = journal_in(tmp_path, update - 1, state)
        write(journal, update, *({"x": value} for value in values))
        state = stored(journal.get_state())
        journal.close()
    first, second = helpers.rows(tmp_path)
    assert first["x"] == second["x"] == cell and first.get("x_total") == second.get("x_total")


def test_a_summarys_name_is_no_formula_and_no_total():
    columns = Tally().add(with_summaries({"=1+1": 1.0, "a\nb": 2.0, "x": {7}, "x_total": 3.0}))
    assert {"env_=1+1": 1, "a b": 2, "x_total": 1, "env_x_total": 3}.items() <= columns.items()


@pytest.mark.parametrize("seed", range(3))
def test_a_total_counts_each_member_once_across_resumes(seed):
    rng, tally, seen = np.random.default_rng(seed), Tally(), set()
    for _ in range(100):
        cells = set(map(tuple, rng.integers(30, size=(rng.integers(20), 2)).tolist()))
        seen |= cells
        assert tally.add(with_summaries({"cells": cells}))["cells_total"] == len(seen)
        if rng.random() < 0.2:
            state, tally = stored(tally.get_state()), Tally()
            tally.set_state(state)


def test_a_tally_of_format_1_keeps_its_sets():
    cells, tally = [[x, 0] for x in range(1000)], Tally()
    columns = tally.add([]) | {"cells": cells}
    tally.set_state({"last": [[3.0, 5]], "seen": {"cells": cells}, "columns": columns})
    assert tally.add([])["cells"] == "set of 1000"
    columns = tally.add(with_summaries({"cells": {(0, 0), (0, 1)}}))
    assert (columns["cells_total"], columns["eprew"]) == (1001, 2)


def test_later_writes_do_not_change_a_state(tmp_path):
    journal = journal_in(tmp_path)
    write(journal, 1, {"cells": {1, 2}})
    state = journal.get_state()
    before = copy.deepcopy(state)
    write(journal, 2, {"cells": {3}, "more": {4}})
    journal.note("A note.")
    assert state == before != journal.get_state()
    journal.close()


def test_another_thread_can_sync_during_writes(tmp_path):
    journal, done = journal_in(tmp_path), threading.Event()

    def keep_syncing():
        while not done.is_set():
            journal.sync()

    thread = threading.Thread(target=keep_syncing)
    thread.start()
    for update in range(1, 51):
        write(journal, update, {}, {})
    done.set()
    thread.join()
    write(journal, 51, {})
    journal.sync()
    assert helpers.episodes(tmp_path)["00.monitor.csv"] == ["r,l", *["1.0,5"] * 101]
    journal.close()


def test_a_run_resumes_to_unbroken_logs_after_a_spreadsheet(toy_run, tmp_path, capsys):
    train(logdir=tmp_path, num_timesteps=2 * STEPS, **TOY)
    theirs = change(tmp_path, ["progress.csv"], in_german)
    theirs += change(tmp_path, ["00.monitor.csv"], EDITS["CRLF"])
    (tmp_path / "01.monitor.csv").unlink()
    shutil.rmtree(tmp_path / "tb")
    train(TOY["env"], resume=tmp_path, num_timesteps=6 * STEPS)
    helpers.assert_same_run(toy_run.folder, tmp_path)
    assert aside(tmp_path) == sorted(theirs)
    assert "set-aside/progress-1.csv" in capsys.readouterr().out
    found, expected = (
        [(e.step, e.value) for e in EventAccumulator(str(run / "tb")).Reload().Scalars("opt_vf")]
        for run in (tmp_path, toy_run.folder)
    )
    assert found == expected and len(found) == 6


def test_a_run_of_format_1_with_a_huge_cell_resumes_and_plots(tmp_path, capsys):
    shutil.unpack_archive(helpers.ROOT / "tests/data/format-1.tar.xz", tmp_path)
    run, cells = tmp_path / "run", str([(x, 0) for x in range(30_000)])
    header, row = (run / "progress.csv").read_text().splitlines()
    (run / "progress.csv").write_text(f'{header},cells\n{row},"{cells}"\n')
    csv.field_size_limit(131_072)  # Python's default.
    train(resume=run, num_timesteps=2 * STEPS)
    assert "cannot rebuild" not in capsys.readouterr().out and not aside(run)
    assert [row["cells"] for row in helpers.rows(run)] == [cells, ""]
    assert ProgressTable(run / "progress.csv").steps.tolist() == [STEPS, 2 * STEPS]
    assert main(["plot", str(run), "--column", "opt_ent"]) == 0
