import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from large_scale_curiosity import UsageError, make_env
from large_scale_curiosity.config import EnvConfig
from large_scale_curiosity.envs import games, noise, pictures
from large_scale_curiosity.envs.episodes import Player
from large_scale_curiosity.envs.gym_spaces import Observer
from large_scale_curiosity.envs.make import Recipe
from large_scale_curiosity.envs.scout import RANDOM_STEPS, Scout
from large_scale_curiosity.envs.sound import sound_features
from large_scale_curiosity.envs.television import Television
from large_scale_curiosity.runtime.arena import Arena
from large_scale_curiosity.settings.resolve import resolve

from . import reference as ref
from . import toys
from .helpers import needs

EMULATORS = [pytest.param("atari-py", marks=needs("atari_py")), "ale-py"]


def play(env, steps):
    rng, frames = np.random.default_rng(0), [env.reset()[0]]
    for action in rng.integers(env.action_space.n, size=steps):
        frame, _, terminated, truncated, _ = env.step(action)
        frames.append(env.reset()[0] if terminated or truncated else frame)
    return np.array(frames)


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker(emulator):
    check_env(make_env("Breakout", seed=3, emulator=emulator))


@pytest.mark.parametrize("emulator", EMULATORS)
def test_seed_zero_repeats(emulator):
    first, second = (Recipe(EnvConfig(emulator=emulator)).make(0)[1] for _ in range(2))
    assert first.get_carry() == second.get_carry()
    assert first._emulator.ale.getInt("random_seed") != 0 or emulator == "ale-py"


@pytest.mark.parametrize("emulator", EMULATORS)
def test_tall_screens(emulator):
    assert play(make_env("JourneyEscape", emulator=emulator), 5).shape == (6, 84, 84, 4)


@pytest.mark.parametrize(
    "name", ["MsPacman", "ms_pacman", "mspacman", "ALE/MsPacman-v5", "MsPacmanNoFrameskip-v4"]
)
def test_names(name):
    assert resolve({"env": name}).env == "MsPacmanNoFrameskip-v4"


def test_the_run_says_whether_frames_are_the_papers():
    assert games.fidelity("ale-py", "0.12.1", "Pong").startswith("the paper's")
    assert games.fidelity("atari-py", "0.1.1", "Seaquest") == "the paper's"
    assert games.fidelity("ale-py", "0.12.1", "Seaquest").startswith("NOT")
    assert games.fidelity("atari-py", "0.2.6", "Pong").startswith("NOT")


@pytest.mark.parametrize("seed", range(5))
def test_redoing_changed_rows_equals_resizing_the_screen(seed):
    rng = np.random.default_rng(seed)
    screen = np.zeros((rng.integers(60, 260), 160, 3), np.uint8)
    shrink = pictures.Shrinker(screen.shape, 110)
    for count in (0, 1, 300, 0, 5):
        rows = rng.integers(len(screen), size=count)
        screen[rows] = rng.integers(256, size=(count, 160, 3))
        whole = pictures.resize(pictures.grey(screen), 110, 84).astype(np.uint8)
        np.testing.assert_array_equal(shrink(screen)[..., 0], whole)


def test_pixel_noise_touches_only_black():
    screen = np.zeros((210, 160, 3), np.uint8)
    screen[:100, :, 0] = 7
    noise.add_pixel_noise(screen, np.random.default_rng(0))
    assert (screen[:100, :, 0] == 7).all()
    assert screen[100:].mean() == pytest.approx(80 / np.sqrt(2 * np.pi), abs=1)


def test_box_noise_fills_three_to_twelve_cells():
    rng, counts = np.random.default_rng(0), set()
    for _ in range(200):
        screen = np.full((210, 160, 3), 128, np.uint8)
        noise.add_box_noise(screen, rng)
        counts.add((screen[:200] != 128).reshape(10, 20, 8, -1).any((1, 3)).sum())
    assert counts == set(range(3, 13))


@pytest.mark.parametrize("flag", ["stickyAtari", "sticky_env", "pixelNoise", "randomBoxNoise"])
def test_noise_is_seeded(flag):
    def frames(seed, on=1):
        return play(make_env("Breakout", seed=seed, noop_max=0, **{flag: on}), 30)

    np.testing.assert_array_equal(frames(1), frames(1))
    assert (frames(1) != frames(2)).any() and (frames(1) != frames(1, on=0)).any()


@pytest.mark.parametrize(("flags", "length"), [({}, 11), ({"stickyAtari": 1}, 10)])
def test_step_limit(flags, length):
    env = make_env("Pong", max_episode_steps=10, **flags)
    env.reset()
    assert [env.step(0)[3] for _ in range(length)] == [False] * (length - 1) + [True]


def test_montezumas_rooms():
    env = make_env("MontezumaRevenge")
    env.reset()
    summary = [env.step(3)[4]["summary"] for _ in range(10)][-1]
    assert summary["visited_rooms"] == {1} and summary["pos_count"] > 3


def test_sound_features():
    tone = 128 + 100 * np.sin(2 * np.pi * 21 * np.arange(2048) / 2048)
    found = sound_features(tone.round().astype(np.uint8))
    assert found.shape == (512,) and found.argmax() == 10  # Bins 21 and 22.
    assert found[10] == pytest.approx(100 * np.sqrt(2048) / 2 * 256 / 50_000, 0.01)


def check_replay(recipe, played, further=40, seed=0):
    """Another emulator, with another seed, goes on exactly as the saved one does."""
    rng, saved = np.random.default_rng(seed), Player(recipe, 0, 1)
    actions = rng.integers(saved.core.action_space.n, size=played + further)
    for action in actions[:played]:
        saved.step(action)
    state = saved.get_state()

    def go_on(player):
        found = [(player.step(a)[0], player.frame, player.info) for a in actions[played:]]
        player.close()
        return found

    expected = go_on(saved)
    del saved
    restored = Player(recipe, 0, 2)
    assert restored.set_state(state)
    np.testing.assert_equal(go_on(restored), expected)


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.parametrize("played", [0, 3, 130])
def test_qbert_resumes(emulator, played):
    check_replay(
        Recipe(resolve({"env": "Qbert", "emulator": emulator, "max_episode_steps": 50})), played
    )


def test_noise_and_sound_resume():
    noises = dict.fromkeys(("stickyAtari", "sticky_env", "pixelNoise", "randomBoxNoise"), 1)
    config = resolve({"env": "Seaquest", "emulator": "ale-py", "max_episode_steps": 60, **noises})
    check_replay(Recipe(config, sound=True), 100)


@pytest.mark.slow
@pytest.mark.parametrize("emulator", EMULATORS)
def test_every_game_resumes(emulator):
    for env in ref.record("frames"):
        config = resolve({"env": env, "emulator": emulator, "max_episode_steps": 150})
        check_replay(Recipe(config), 380, further=150)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param({"env_kind": "retro_multi"}, marks=needs("stable_retro")),
        pytest.param(
            {"env_kind": "retro", "env": "Airstriker-Genesis"}, marks=needs("stable_retro")
        ),
        pytest.param({"env_kind": "maze"}, marks=needs("vizdoom")),
        {"env": "CartPole-v1"},
        {"env": "tests.toys:OldStyle"},
    ],
    ids=str,
)
def test_other_kinds_resume(flags):
    check_replay(Recipe(resolve(flags | {"max_episode_steps": 100})), 260, further=80)


def test_an_environment_that_does_not_repeat_is_found_out():
    player = Player(Recipe(resolve({"env": "tests.toys:Unrepeatable"})), 0, 1)
    player.step(np.int64(0))
    assert not player.set_state(player.get_state())


def test_observation_statistics():
    recipe = Recipe(resolve({"env": "CartPole-v1", "frame_stack": 3}))
    with Scout(recipe, seed=5, timeout=60) as scout:
        scout.start_random_play()
        mean, deviation = scout.statistics()
    env = make_env("CartPole-v1", seed=5, frame_stack=3)
    seen = [env.reset()[0]]
    for action in np.random.default_rng(5).integers((2,), size=RANDOM_STEPS):
        observation, _, terminated, truncated, _ = env.step(action)
        seen.append(env.reset()[0] if terminated or truncated else observation)
    assert len(seen) == 10_001
    np.testing.assert_allclose([mean, deviation], [np.mean(seen, 0), np.std(seen, 0)], 1e-3, 1e-6)


@pytest.mark.usefixtures("brief_statistics")
@pytest.mark.parametrize("forked", [False, True])
def test_an_environment_can_end_the_simulator_that_it_started(forked):
    recipe = Recipe(resolve({"env": "tests.toys:Simulated", "env_args": {"forked": forked}}))
    with Scout(recipe, seed=0, timeout=10) as scout:
        scout.start_random_play()  # It closes the first environment.
        assert scout.statistics()[0].sum() == pytest.approx(1)


def test_no_gymnasium_id_is_taken_for_a_cartridge():
    own = [
        name for name, spec in gymnasium.registry.items() if "ale_py" not in str(spec.entry_point)
    ]
    assert "Blackjack-v1" in own and {resolve({"env": name}).env_kind for name in own} == {"gym"}
    assert resolve({"env": "Blackjack"}).env == "BlackjackNoFrameskip-v4"


def test_workers_load_neither_tensorflow_nor_mpi(monkeypatch):
    monkeypatch.setenv("PMI_RANK", "0")
    with Arena.surveyed(resolve({}), cores=2).pool(3, np.random.default_rng(0)) as pool:
        pool.wait_until_ready()
        assert len(pool.workers) == 2
        for worker in pool.workers:
            process = psutil.Process(worker.pid)
            libraries = " ".join(region.path for region in process.memory_maps())
            assert "numpy" in libraries and "PMI_RANK" not in process.environ()
            assert "tensorflow" not in libraries and "mpi4py" not in libraries


def adapted(observations, actions=None, **flags):
    actions = spaces.Discrete(2) if actions is None else actions
    recipe = Recipe(resolve({"env": lambda: toys.Anything(observations, actions), **flags}))
    player = Player(recipe, 0, 0)
    found = recipe.spaces_of(player.core, {})
    for action in found.actions.sample(np.random.default_rng(0), 6):
        player.step(action * (3 if found.actions.kind == "continuous" else 1))
    assert player.frame.shape == found.frame and player.frame.dtype == found.dtype
    return found


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "flags", "shape"),
    [
        (image(64, 48, 3), {}, (84, 84, 4)),
        (image(64, 48, 3), {"colour": 1, "frame_stack": 1}, (84, 84, 3)),
        (image(3, 100, 120), {}, (84, 84, 4)),
        (image(20, 30), {}, (84, 84, 4)),
        (spaces.Box(0, 1, (32, 32, 1)), {}, (84, 84, 4)),
        (spaces.Box(-1, 1, (3, 2)), {"frame_stack": 2}, (12,)),
        (spaces.Discrete(5, start=2), {}, (5,)),
        (spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]), {}, (5,)),
        (spaces.Dict(image=image(7, 7, 3), mission=spaces.Text(9)), {}, (147,)),
        (spaces.Dict(eye=image(9, 9), arm=spaces.Box(0, 1, (2,))), {"obs_key": "arm"}, (2,)),
    ],
    ids=str,
)
def test_observation_spaces(space, flags, shape):
    assert adapted(space, **flags).observation == shape


@pytest.mark.parametrize(
    ("space", "width"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, -1]]), 11),
        (spaces.MultiBinary(3), 6),
        (spaces.Box(-0.1, 0.3, (2, 2), np.float64), 4),
    ],
    ids=str,
)
def test_action_spaces(space, width):
    assert adapted(spaces.Discrete(2), space).actions.width == width


def test_an_image_is_scaled_from_its_bounds():
    grid = np.zeros((10, 10), np.uint8)
    grid[3, 3] = 1
    assert Observer(spaces.Box(0, 1, (10, 10), np.uint8), "", False)(grid).max() > 200


def test_unsupported_spaces_are_refused_by_name():
    with pytest.raises(UsageError, match="Text"):
        adapted(spaces.Text(5))
    with pytest.raises(UsageError, match="Tuple"):
        adapted(spaces.Discrete(2), spaces.Tuple([spaces.Discrete(2)]))
    with pytest.raises(gymnasium.error.ResetNeeded):
        make_env("CartPole-v1").step(0)


def test_the_television_is_hidden_by_walls_and_shrinks_with_distance():
    ends, view = np.array([[0.0, -50], [0, 50]]), np.zeros((120, 160, 3), np.uint8)

    def covered(x, wall_x=-1, angle=np.pi):
        wall = np.array([[[wall_x, -500.0], [wall_x, 500]]])
        return Television(ends, (0, 80), wall, True).draw(view, np.array([x, 0.0]), 40, angle)

    assert covered(200) == pytest.approx((100 / 200 * 80) * (80 / 200 * 96) / (160 * 120), 0.05)
    assert covered(400) == pytest.approx(covered(200) / 4, 0.1)
    assert covered(200, wall_x=100) == covered(200, angle=0) == 0


@needs("vizdoom")
@pytest.mark.parametrize("on", [0, 1])
def test_the_remote_changes_the_picture_only_while_the_television_is_on(on):
    env = make_env("", env_kind="maze", tv=on)
    env.reset()
    for step in range(3000):  # Turn on the spot, from one start after another, to find it.
        if env.step(2)[4]["summary"]["tv_share"]:
            break
        if step % 30 == 29:
            env.reset()
    assert env.step(0)[4]["summary"]["tv_share"] > 0
    still, again, changed = (env.step(action)[0][..., -1] for action in (0, 0, 4))
    env.close()
    np.testing.assert_array_equal(still, again)
    assert (changed != still).any() == bool(on)


@needs("stable_retro")
def test_retro_refusals(tmp_path):
    (tmp_path / "text.nes").write_text("not a ROM")
    for flags, message in [
        ({"env_kind": "mario"}, "--rom"),
        ({"env_kind": "mario", "rom": tmp_path / "text.nes"}, "not a .nes ROM"),
        ({"env_kind": "retro", "level": "9"}, "It has: Level1"),
    ]:
        with pytest.raises(UsageError, match=message):
            make_env("Airstriker-Genesis", **flags)
