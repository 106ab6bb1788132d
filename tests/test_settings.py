"""Flags, YAML files, and the refusals that come before any work."""

import subprocess
import sys

import pytest

from large_scale_curiosity import UsageError
from large_scale_curiosity.cli import main
from large_scale_curiosity.config import PpoConfig, RolloutConfig
from large_scale_curiosity.graph.rewards import METHODS
from large_scale_curiosity.interfaces import Actions, Spaces
from large_scale_curiosity.options import declared
from large_scale_curiosity.runtime import cuda, devices
from large_scale_curiosity.settings import synonyms
from large_scale_curiosity.settings.grids import expand
from large_scale_curiosity.settings.resolve import all_options, resolve
from large_scale_curiosity.settings.resuming import resolve_resumed
from large_scale_curiosity.settings.yaml_files import built_in_presets, layered, to_yaml

from .helpers import ROOT
from .reference import BREAKOUT

FLAGS_OF_2018 = {
    "env": "BreakoutNoFrameskip-v4",
    "env_kind": "atari",
    "max-episode-steps": 4500,
    "noop_max": 30,
    "feat_learning": "none",
    "dyn_from_pixels": 0,
    "layernorm": 0,
    "use_news": 0,
    "ext_coeff": 0,
    "int_coeff": 1,
    "lambda": 0.95,
    "gamma": 0.99,
    "nminibatches": 8,
    "nepochs": 3,
    "norm_adv": 1,
    "norm_rew": 1,
    "lr": 1e-4,
    "ent_coeff": 0.001,
    "num_timesteps": 10**8,
    "nsteps_per_seg": 128,
    "nsegs_per_env": 1,
    "envs_per_process": 128,
    "nlumps": 1,
    "seed": 0,
    "exp_name": "",
}


def parsed(monkeypatch, *words):
    found = {}
    monkeypatch.setattr(
        "large_scale_curiosity.commands.train.train", lambda **given: found.update(given)
    )
    assert main(["train", *words]) == 0
    return resolve({k: v for k, v in found.items() if k in all_options()})


def test_the_flags_of_2018_keep_their_names_and_defaults(monkeypatch):
    defaults = resolve({}).flags()
    assert {flag: defaults[flag.replace("-", "_")] for flag in FLAGS_OF_2018} == FLAGS_OF_2018
    words = [word for flag, value in FLAGS_OF_2018.items() for word in (f"--{flag}", str(value))]
    assert parsed(monkeypatch, *words).flags() == defaults


@pytest.mark.parametrize("flags", [{}, {"env": "Pong", "method": "rnd"}])
def test_atari_keeps_what_the_2018_program_had_no_flag_for(flags):
    papers = {
        "clip_range": 0.1,
        "vf_coeff": 0.5,
        "max_grad_norm": 0,
        "adam_eps": 1e-8,
        "width": 512,
        "feature_size": 512,
        "policy": "cnn",
        "encoder": "convnet",
        "init": "paper",
        "obs_norm": "paper",
        "final_obs": False,
        "minibatches_of": "paper",
        "ext_reward": "sign" if "method" in flags else "clip",
    }
    found = resolve(flags, spaces=BREAKOUT).flags()
    assert {name: found[name] for name in papers} == papers


def test_numbers_and_switches(monkeypatch):
    words = "--num_timesteps 1e8 --pixelNoise --stickyAtari 0 --layernorm=True --int_coeff -1e-2"
    config = parsed(monkeypatch, *words.split())
    assert (config.num_timesteps, config.int_coeff) == (10**8, -0.01)
    assert (config.pixelNoise, config.stickyAtari, config.layernorm) == (True, False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--env BrekoutNoFrameskip-v4", "Did you mean Breakout?"),
        ("--env CartPol-v1", "Did you mean CartPole-v1?"),
        ("--env nowhere.at_all:make", "No module named"),
        ("--feat_lerning idf", "Did you mean --feat_learning?"),
        ("--feat_learning vae", "Did you mean vaesph?"),
        ("--method disagrement", "Did you mean disagreement?"),
        ("--gamma 1.5", "--gamma must be at most 1"),
        ("--lr nan", "finite"),
        ("--nepochs 2.5", "whole number"),
        ("--envs_per_process 0", "at least 1"),
        ("--layernorm 2", "0 or 1"),
        ("--seed", "expected one argument"),
        ("--int_coeff 0", "both 0"),
        ("--feat_learning vaesph --layernorm 1", "--layernorm does not work with"),
        ("--feat_learning pix2pix --dyn_from_pixels 1", "leave out --dyn_from_pixels"),
        ("--envs_per_process 2 --nlumps 3", "--nlumps 3"),
        ("--envs_per_process 60000 --nsteps_per_seg 30000", "GB of memory"),
        ("--env_kind robopong", "Roboschool"),
        ("--env CartPole-v1 --pixelNoise", "--env_kind atari"),
        ("--env CartPole-v1 --feat_learning vaesph", "needs images"),
        ("--env CartPole-v1 --method audio", "no sound"),
        ("--num_dynamics 3", "--method disagreement"),
        ("--method disagreement --num_dynamics 1", "at least 2"),
        ("--method disagreement --feat_learning pix2pix", "not with pix2pix"),
        ("--method db --feat_learning idf", "no features"),
        ("--method none --num_vf 2", "no intrinsic reward"),
        ("--save_freq 1000", "without --save_period"),
        ("--gamma_ext 0.9", "without --num_vf 2"),
        ("--env_kind maze --env Pong", "not Pong"),
        ("--lstm2_size 64", "is for --policy errorlstm or lnlstm or lstm, not cnn"),
        ("--impala_scale 2", "is for --encoder impala, not convnet"),
        ("--encoder impla", "Did you mean impala?"),
        ("--env CartPole-v1 --encoder impala", "needs images"),
        ("--new_episodes", "is for --resume"),
        ("--lr_schedule liner", "Did you mean linear?"),
        ("--preset quik", "Did you mean quick?"),
        ("--config missing.yaml", "Cannot read"),
        ("--restore nothing", "no checkpoint"),
        ("--resume .", "holds no run"),
    ],
)
def test_refusals_are_one_line_and_leave_nothing(words, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *words.split()]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "vizdoom", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[maze\]'"):
        resolve({"env_kind": "maze"})


def test_bfloat16_is_refused_where_it_would_be_slower(monkeypatch):
    monkeypatch.setattr(devices, "processor_flags", lambda: {"avx2", "avx512f"})
    with pytest.raises(UsageError, match="slower"):
        devices.choose(resolve({"precision": "bfloat16"}))


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, ["GPU-bb22", "GPU-cc33", "GPU-aa11"]),
        ("0,2", ["2", "0"]),
        ("GPU-aa, GPU-bb22", ["GPU-bb22", "GPU-aa"]),
        ("2,-1,1", ["2"]),
        ("", []),
    ],
)
def test_gpus_are_ranked_within_those_allowed(visible, expected):
    listing = "0, GPU-aa11, 100\n1, GPU-bb22, 9000\n2, GPU-cc33, 4000\n"
    assert cuda.gpus_by_free_memory(visible, listing) == expected


def test_help_and_plotting_load_no_tensorflow():
    script = """
import runpy, sys
import large_scale_curiosity.commands.plot, large_scale_curiosity.commands.train
sys.argv = ["run.py", "--help"]
try:
    runpy.run_path("run.py", run_name="__main__")
finally:
    assert not {"tensorflow", "mpi4py"} & set(sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "Optimisation:" in output and "With --method db:" in output


def test_rnd_standardises_its_advantages_on_small_tasks():
    small = Spaces((2,), 1, Actions("discrete", (3,)))
    flags = {"method": "rnd", "env": "MountainCar-v0"}
    assert resolve(flags, spaces=small).norm_adv
    assert not resolve(flags | {"norm_adv": 0}, spaces=small).norm_adv


def test_each_method_brings_its_defaults():
    def settings(method, *names, **flags):
        found = resolve({"method": method, **flags}).flags()
        return [found[name] for name in names]

    assert settings("none", "ext_coeff", "int_coeff", "use_news") == [1, 0, True]
    assert settings("patience", "nthe") == [1]
    assert settings("audio", "discriminator_weighted", "emulator") == [True, "ale-py"]
    assert settings("rnd", "num_vf", "ext_coeff", "gamma_ext", "norm_adv") == [2, 2, 0.999, False]
    weights = ("loss_kl_weight", "loss_nce_weight")
    assert settings("db", *weights, env="Alien") == [0.001, 0.1]
    assert settings("db", *weights, env="Alien", loss_kl_weight=0.5) == [0.5, 0.1]


def test_extending_a_run_keeps_the_horizon_and_other_changes_are_refused():
    saved = resolve({"num_timesteps": 1000}).flags()
    longer = resolve_resumed(saved, {"num_timesteps": 3000, "env": "breakout", "workers": 1})
    assert (longer.num_timesteps, longer.schedule_steps) == (3000, 1000)
    assert resolve_resumed(longer.flags(), {"num_timesteps": 9000}).schedule_steps == 1000
    with pytest.raises(UsageError, match=r"--lr 0\.0001, which --resume cannot change"):
        resolve_resumed(saved, {"lr": 1})


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "c.yaml").write_text(text)
        return tmp_path / "c.yaml"

    return write


def test_flags_win_over_presets_and_presets_over_defaults(write):
    file = write("""
defaults: {env: CartPole-v1, lr: 1e-4, seed: 010, wandb: off, env_args: {a: {b: 1, c: 2e-3}, e: no}}
fast: {LR: 3e-4, nepochs: 1, env_args: {a: {b: 5}}}
""")
    config = resolve(layered(file, ["fast"], {"nepochs": "2", "env_args": '{"d": 0}'}))
    assert (config.lr, config.nepochs, config.seed, config.wandb) == (3e-4, 2, 10, "off")
    assert config.env_args == {"a": {"b": 5, "c": 0.002}, "d": 0, "e": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults:\n  gama: 0.9", "Did you mean gamma?"),
        ("other:\n  nepoch: 2", "Did you mean nepochs?"),
        ("default:\n  gamma: 0.9", "Did you mean defaults?"),
        ("lr: 1\nlr: 2", "line 2: the key lr is written twice"),
        ("lr: 1\ndefaults: {LR: 2}", "lr is given twice"),
        ("fast: {lr: 1}\nFast: {lr: 2}", "fast is written twice"),
        ("lr: 0,001", "must be a number"),
        ("- lr", "option: value"),
        ("lr: [", "line 1"),
        ("env: os:abort", "never run from a file"),
        ("env: !!python/object/apply:os.abort []", "could not determine a constructor"),
        ("env_args: &a {a: *a}", "expands to over"),
    ],
)
def test_bad_files(write, text, message):
    with pytest.raises(UsageError) as refusal:
        resolve(layered(write(text), [], {}))
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["1e5", "007", "no", "2027-01-02", "a: b # c", "é\n"])
def test_a_saved_configuration_reads_back_the_same(write, name):
    config = resolve({"exp_name": name, "method": "vdm", "lr": 1e-7, "stickyAtari": 1})
    assert resolve(layered(write(to_yaml(config.flags(), {"a": 1})), [], {})) == config


def test_infinite_arguments_read_back_as_numbers(write):
    config = resolve({"env": "CartPole-v1", "env_args": '{"a": [Infinity, -Infinity, ".inf"]}'})
    assert resolve(layered(write(to_yaml(config.flags(), {})), [], {})) == config


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("learning_rate", "lr"),
        ("learning-rat", "lr"),
        ("num_env", "envs_per_process"),
        ("n_steps", "nsteps_per_seg"),
        ("total-timesteps", "num_timesteps"),
        ("clip_coef", "clip_range"),
        ("gae_lambda", "lambda"),
        ("ent_coef", "ent_coeff"),
        ("tensorboard_log", "logdir"),
    ],
)
def test_other_programs_names_point_to_ours(theirs, ours, capsys):
    assert main(["train", f"--{theirs}", "1"]) == 2
    assert capsys.readouterr().err.endswith(f"Did you mean --{ours}?\n")
    if ours in all_options():
        with pytest.raises(UsageError, match=rf"Did you mean {ours}\?"):
            resolve({theirs: 1})


def test_synonyms_lead_to_real_flags_and_hide_none(capsys):
    assert set(synonyms._OURS.values()) - all_options().keys() == {"logdir", "greedy"}
    assert not synonyms._OURS.keys() & all_options().keys()
    assert main(["evaluate", "--deterministic"]) == 2
    assert "Did you mean --greedy?" in capsys.readouterr().err


def test_the_minigrid_preset_is_one_ppo_for_every_method():
    def settings(method):
        given = layered(None, ["minigrid"], {"method": method, "env": "CartPole-v1"})
        return resolve(given, spaces=Spaces((4,), 1, Actions("discrete", (2,)), symbols=True))

    ppo = [*declared(PpoConfig), *declared(RolloutConfig), "ext_coeff", "ext_reward", "policy"]
    every = [settings(method).flags() for method in METHODS.names()]
    assert (
        len({tuple(flags[name] for name in ppo if name != "minibatches_of") for flags in every})
        == 1
    )
    assert settings("e3b").episodic_options.ellipse_limit == 1


@pytest.mark.parametrize("name", built_in_presets())
def test_built_in_presets(name):
    name, _, method = name.partition("/")  # Such a block comes with its preset and its method.
    config = resolve(layered(None, [name], {"method": method} if method else {}), with_env=False)
    assert config.method == built_in_presets()[name].get("method", method or "prediction")


def test_grids(write):
    file = write("""
defaults: {env: Pong}
grid: {preset: [small, vdm], seed: [0, 1, 2], lr: 1e-3}
small: {method: disagreement, num_dynamics: 2}
""")
    tasks = expand(file, {"seed": ["1", "2"]}, {"lr": "0.5"})
    found = [(t.config.method, t.config.seed, t.config.lr) for t in tasks]
    assert found == [(method, seed, 0.5) for method in ("disagreement", "vdm") for seed in (1, 2)]
    assert tasks[0].point == {"preset": "small", "seed": "1", "lr": "0.5"}  # They name its folder.
    with pytest.raises(UsageError, match="never run from a file"):
        expand(write("grid: {env: ['os:abort']}"), {}, {})
