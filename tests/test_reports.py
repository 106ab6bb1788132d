"""Reading logs, and the commands that turn runs into scores, videos, plots and tables."""

import csv
import io
import json
import shlex
import shutil
import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from large_scale_curiosity import UsageError, train
from large_scale_curiosity.cli import main
from large_scale_curiosity.interfaces import Episode
from large_scale_curiosity.reports.curves import Curve, band
from large_scale_curiosity.reports.logs import Logs
from large_scale_curiosity.reports.progress_reader import ProgressTable
from large_scale_curiosity.reports.tally import Tally
from large_scale_curiosity.settings.resolve import resolve
from large_scale_curiosity.settings.yaml_files import to_yaml
from large_scale_curiosity.store.runs import find_runs

from . import helpers
from . import reference as ref
from .helpers import ATARI, STEPS, TOY, needs

CLEAN = "timesteps,ev,eprew\n1000,0.5,\n2000,0.25,1.5\n3000,nan,1234.125\n"


def series(tmp_path, text):
    (tmp_path / "progress.csv").write_bytes(text.encode())
    return [array.tolist() for array in ProgressTable(tmp_path / "progress.csv").series("eprew")]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN + "4000,0.",
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        "Breakout, seed 0\n\n" + CLEAN.replace("\n", ",,\n,,,,\n").replace(",", ", "),
        'timesteps,ev,eprew\n"3,000",,"1,234.125"\n"2,000",0.25,1.5\n"2,000",0.25,1.5\n',
        "timesteps;ev;eprew\n2.000;0,25;1,5\n3.000;#N/A;1.234,125\n",
        "timesteps;ev;eprew\n2 000;2,5E-01;1,5\n3'000;;1\u202f234,125\n",
        "timesteps,x[0],x[1],eprew\n2000,\"['a]', 1]\",,1.5\n3000,,,1234.125\n",
        "n_updates,visited_rooms,eprew,ups,tps\n1,,,2,2000\n2,[0, 1],1.5,1,1000.1\n"
        '3,"[0, 1, 2]",1234.125,0.5,500\n',
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, text):
    assert series(tmp_path, text) == [[2000, 3000], [1.5, 1234.125]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header"),
        (CLEAN.replace("1.5", "one"), "line 3: eprew is 'one'"),
        (CLEAN.replace("1.5", "1,5"), "line 3: it has more cells"),
        ("timesteps;eprew\n5;1,234\n", "thousands or a decimal"),
        (CLEAN + "3000,0,7\n", "two values"),
        (CLEAN.replace("ev", "eprew"), "two columns"),
    ],
)
def test_an_unclear_log_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        series(tmp_path, text)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_logged_is_read_back(tmp_path, seed):
    rng, logs = np.random.default_rng(seed), Logs(tmp_path, "toy", 1)
    values = rng.normal(size=30) * 10.0 ** rng.integers(-9, 9, 30)
    for step, value in enumerate(values.tolist()):
        late = {"rooms": [0, 1], "eprew": value} if step >= seed else {}
        logs.write([{"timesteps": step, "ev": 0.5, **late}], [])
    logs.close()
    steps, found = ProgressTable(tmp_path / "progress.csv").series("eprew")
    np.testing.assert_array_equal([steps, found], [range(seed, 30), values[seed:]])


def test_the_originals_steps_follow_from_its_rates():
    assert ProgressTable(ref.DATA / "curves/seed0/progress.csv").steps[-1] == 300 * 8 * 128


def test_episode_columns():
    tally = Tally()
    tally.add([Episode(0, score, 10, 0) for score in range(150)])
    assert tally.add([Episode(0, -50, 30, 0)])["recent_best_ext_ret"] == -50
    assert tally.add([]) == {
        "eprew": np.mean([*range(51, 150), -50]),
        "eplen": 10.2,
        "eprew_recent": -50,
        "best_ext_ret": 149,
        "recent_best_ext_ret": None,
        "epcount": 151,
        "tcount": 1530,
    }


def test_a_summary_takes_the_place_of_no_column_of_ours():
    episode = Episode(0, 5, 10, 0, summary={"eprew": 1, "tps": 2, "eval_mean": 3, "keys": 4})
    columns = Tally().add([episode], taken={"tps"})
    expected = {"eprew": 5, "env_eprew": 1, "env_tps": 2, "env_eval_mean": 3, "keys": 4}
    assert expected.items() <= columns.items() and not {"tps", "eval_mean"} & columns.keys()


def test_a_band_is_the_mean_and_standard_error_as_far_as_all_seeds_go():
    seeds = [Curve("", "", x, x + k, x) for x, k in ((np.arange(100), 0), (np.arange(200), 2))]
    x, mean, error = band(seeds, smooth=0.2, paper=True)
    assert x[-1] == 99
    np.testing.assert_allclose([mean, error], [x + 1, np.ones_like(x)], atol=1e-9)


def fake_run(folder, score, ranks=1, **flags):
    folder.mkdir()
    (folder / "config.yaml").write_text(to_yaml(resolve(flags).flags(), {"ranks": ranks}))
    (folder / "progress.csv").write_text(f"timesteps,eprew_recent\n10,0\n20,{score}\n")


def test_plot_groups_seeds_and_only_seeds(tmp_path, capsys):
    for seed, score in enumerate([1, 2, 3, 100]):
        fake_run(tmp_path / f"a{seed}", score, seed=seed, workers=seed)
    fake_run(tmp_path / "b", 7, lr=0.5)
    fake_run(tmp_path / "c", 8, env="Pong", method="db", exp_name=r"$\bad{ | 50%")
    shutil.copytree(ref.DATA / "curves", tmp_path / "=breakout")
    (tmp_path / "progress.csv").touch()
    words = ["plot", str(tmp_path), "--last", "1"]
    assert main([*words, "--paper", "--out", str(tmp_path / "p.png"), "--table", "csv"]) == 0
    table = {row["method"]: row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}
    assert list(table)[:3] == [
        "2018 program",
        "Random features lr=0.0001",
        "Random features lr=0.5",
    ]
    seeds = table["Random features lr=0.0001"]
    assert [seeds[k] for k in ("runs", "longest", "mean", "IQM")] == ["4", "80", "26.5", "2.5"]
    assert float(seeds["low"]) <= 2.5 <= float(seeds["high"])
    assert Image.open(tmp_path / "p.png").width > 1000
    for style, escaped in (("latex", r"50\%"), ("markdown", r"\| 50%")):
        assert main([*words, "--table", style]) == 0 and escaped in capsys.readouterr().out
    assert main([*words, "--column", "eprew_recnt"]) == 2
    assert "Did you mean eprew_recent?" in capsys.readouterr().err


def table_of(capsys, *words):
    assert main(["plot", *map(str, words), "--table", "csv"]) == 0
    output = capsys.readouterr()
    (row,) = csv.DictReader(io.StringIO(output.out))
    return row, output.err


def test_a_final_score_counts_updates_and_not_values(tmp_path, capsys):
    lines = [f"{n},{n},{'' if n % 10 else n}" for n in range(1, 106)]
    (tmp_path / "progress.csv").write_text("\n".join(["timesteps,eprew,eval_mean", *lines]))
    assert table_of(capsys, tmp_path, "--column", "eprew", "--last", 20)[0]["mean"] == "95.5"
    assert table_of(capsys, tmp_path, "--column", "eval_mean", "--last", 20)[0]["mean"] == "95"
    assert table_of(capsys, tmp_path, "--column", "eprew")[0]["mean"] == "103"


def test_a_seed_that_was_run_again_counts_once(tmp_path, capsys):
    for name, seed, score in [("a", 0, 2), ("b", 0, 2), ("c", 1, 2), ("d", 1, 8), ("e", 0, 2)]:
        fake_run(tmp_path / name, score, seed=seed)
    (tmp_path / "a/progress.csv").write_text("timesteps,eprew_recent\n10,0\n")  # Abandoned.
    row, notes = table_of(capsys, tmp_path, "--last", 1)
    assert [row[k] for k in ("runs", "shortest", "mean")] == ["3", "80", "4"]
    assert notes.count("repeats the seed") == 2


def test_linked_runs_are_found_once(tmp_path):
    (tmp_path / "study").mkdir()
    fake_run(tmp_path / "study/a", 1)
    fake_run(tmp_path / "elsewhere", 1, seed=1)
    for name, target in [("b", "../elsewhere"), ("latest", "a"), ("loop", "."), ("broken", "no")]:
        (tmp_path / "study" / name).symlink_to(target)
    found = find_runs([tmp_path / "study"])
    assert [run.progress.parent.name for run in found] == ["a", "elsewhere"]


def test_rank_counts_and_horizons_are_different_experiments(tmp_path):
    fake_run(tmp_path / "a", 1, lr_schedule="linear", num_timesteps=10)
    fake_run(tmp_path / "b", 1, lr_schedule="linear", num_timesteps=20)
    fake_run(tmp_path / "c", 1, lr_schedule="linear", num_timesteps=20, ranks=8)
    assert len({run.method for run in find_runs([tmp_path])}) == 3


def evaluated(capsys, *words):
    capsys.readouterr()
    assert main(["evaluate", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_evaluation_does_not_favour_short_episodes(capsys):
    found = evaluated(capsys, "--random", "--env", "tests.toys:ShortOrLong", "--episodes", 64)
    assert len(found["scores"]) == 64 and found["mean"] == np.mean(found["scores"])
    assert found["interval"][0] < 0.5 < found["interval"][1]
    assert found["median"] == np.median(found["scores"])


def test_evaluating_a_checkpoint(toy_run, atari_run, capsys):
    assert evaluated(capsys, atari_run.folder, "--episodes", 3)["lengths"] == [26] * 3
    assert main(["evaluate", str(toy_run.folder)]) == 2
    assert "never run from a file" in capsys.readouterr().err


@pytest.mark.slow
@needs("stable_retro")
def test_a_run_is_played_on_the_rom_that_it_trained_on(tmp_path, capsys):
    import stable_retro

    (game,) = (name for name in stable_retro.data.list_games() if name.startswith("Airstriker"))
    rom = tmp_path / "mine.md"
    shutil.copy(stable_retro.data.get_romfile_path(game), rom)
    with rom.open("r+b") as content:
        content.seek(0x1C8)  # The header's notes, which the console ignores.
        content.write(b"mine")
    flags = ATARI | {"env_kind": "retro", "env": game, "rom": rom, "save_period": 1}
    train(logdir=tmp_path / "run", num_timesteps=1, **flags)
    for path in ("run", "run/model_last"):
        assert "NOT the ROM" in evaluated(capsys, tmp_path / path, "--episodes", 1)["rom_sha1"]


def frames_of(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    facts = next(reader)
    return facts, [np.frombuffer(f, np.uint8).reshape(*facts["size"][::-1], 3) for f in reader]


def test_videos(atari_run, tmp_path):
    def film(name, *words):
        assert main(["video", str(atari_run.folder), "--out", str(tmp_path / name), *words]) == 0
        return tmp_path / name

    _, frames = frames_of(film("-one: two.mp4"))
    assert len(frames) == 26 and (frames[1] != frames[-1]).any()
    assert np.ptp(frames[5][100:200, :300].astype(int), axis=-1).max() > 100  # In colour.
    with Image.open(film("tiles.gif", "--envs", "4", "--steps", "5")) as gif:
        assert (gif.size, gif.n_frames) == ((324, 448), 5)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [{"feat_learning": "vaesph"}, {"feat_learning": "pix2pix"}, {"method": "audio"}],
    ids=str,
)
def test_videos_show_decoded_pixels_and_have_sound(flags, tmp_path):
    train(logdir=tmp_path, num_timesteps=STEPS, video_every=1, **ATARI | flags)
    facts, _ = frames_of(next((tmp_path / "videos").iterdir()))
    assert (facts["size"][0] > 1500) == ("feat_learning" in flags)
    assert ("audio_codec" in facts) == ("method" in flags)


@pytest.mark.slow
@needs("wandb")
def test_weights_and_biases_offline(tmp_path):
    flags = ATARI | {
        "logdir": tmp_path,
        "num_timesteps": STEPS,
        "video_every": 1,
        "wandb": "offline",
    }
    helpers.command("train", *helpers.as_flags(flags))
    (run,) = (tmp_path / "wandb").glob("offline-run-*")
    stored = next(run.glob("*.wandb")).read_bytes()
    assert b"opt_dyn_loss" in stored and b"nsteps_per_seg" in stored and list(run.rglob("*.mp4"))


@pytest.mark.slow
def test_bench_against_another_program():
    script = (
        "import os; folder = os.environ['OPENAI_LOGDIR']; os.mkdir(folder); "
        "open(folder + '/progress.csv', 'w').write('tps,total_secs\\n1,0\\n10,0\\n30,0\\n')"
    )
    other = shlex.join([sys.executable, "-c", script])
    networks = {"policy": "cnn", "encoder": "convnet", "width": 512}
    flags = helpers.as_flags(TOY | networks | {"method": "none", "nepochs": 1})
    report = json.loads(helpers.command("bench", *flags, "--json", "--against", other))
    assert report["against"]["steps_per_second"] == pytest.approx(15)
    assert report["ratio"] == pytest.approx(report["steps_per_second"] / 15)
    assert report["host_steps_per_second_per_core"] > 0
    # The policy's 722,944 weights: one pass to act, and three to train.
    assert report["gflop_per_step"] == pytest.approx(4 * 2 * 722_944 / 1e9, 0.1)
