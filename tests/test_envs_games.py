"""Atari, Retro and the maze."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from large_scale_curiosity import UsageError, make_env
from large_scale_curiosity.envs import games, noise, pictures
from large_scale_curiosity.envs.shrinking import Shrinker
from large_scale_curiosity.envs.sound import sound_features
from large_scale_curiosity.envs.television import Television

from .env_helpers import EMULATORS, needs, settled, spec_of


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
    first, second = (spec_of("Breakout", emulator=emulator).make(0)[1] for _ in range(2))
    assert first.get_carry() == second.get_carry()
    assert first._emulator.ale.getInt("random_seed") != 0 or emulator == "ale-py"


@pytest.mark.parametrize("emulator", EMULATORS)
def test_tall_screens(emulator):
    assert play(make_env("JourneyEscape", emulator=emulator), 5).shape == (6, 84, 84, 4)


@pytest.mark.parametrize("name", ["MsPacman", "ms_pacman", "mspacman", "MsPacmanNoFrameskip-v4"])
def test_names(name):
    assert settled(name).env == "MsPacmanNoFrameskip-v4"


@pytest.mark.parametrize(
    "name", ["ALE/Pong-v5", "Pong-v0", "Pong-v4", "PongNoFrameskip-v0", "PongDeterministic-v4"]
)
def test_an_id_with_another_protocol_is_refused_with_both_choices(name):
    with pytest.raises(UsageError, match=f"--env Pong, .* --env_kind gym --env {name}"):
        settled(name)


def test_gymnasiums_own_atari_keeps_its_protocol():
    env = make_env("ALE/Pong-v5", env_kind="gym")
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == 0.25
    assert env.reset()[0].shape == (84, 84, 12)


def test_sound_chooses_the_emulator_that_has_it():
    assert spec_of("Breakout", ("sound",)).config.emulator == "ale-py"
    with pytest.raises(UsageError, match="no sound"):
        spec_of("Breakout", ("sound",), emulator="atari-py")


def test_the_run_says_whether_frames_are_the_papers():
    assert games.fidelity("ale-py", "0.12.1", "Pong").startswith("the paper's")
    assert games.fidelity("atari-py", "0.1.1", "Seaquest") == "the paper's"
    assert games.fidelity("ale-py", "0.12.1", "Seaquest").startswith("NOT")
    assert games.fidelity("atari-py", "0.2.6", "Pong").startswith("NOT")


@pytest.mark.parametrize("seed", range(5))
def test_redoing_changed_rows_equals_resizing_the_screen(seed):
    rng = np.random.default_rng(seed)
    screen = np.zeros((rng.integers(60, 260), 160, 3), np.uint8)
    shrink = Shrinker(screen.shape, 110)
    for count in (0, 1, 300, 0, 5):
        rows = rng.integers(len(screen), size=count)
        screen[rows] = rng.integers(256, size=(count, 160, 3))
        whole = pictures.resize(pictures.grey(screen), 110, 84).astype(np.uint8)
        np.testing.assert_array_equal(shrink(screen)[..., 0], whole)


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.parametrize("game", ["Asteroids", "Riverraid", "Carnival"])
def test_palette_indices_give_what_rgb_screens_do(emulator, game):
    env, twin = (spec_of(game, emulator=emulator).make(1)[1] for _ in range(2))
    env.reset(), twin.reset()
    screens = np.zeros((4, *twin._emulator.screen_shape), np.uint8)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=60):
        for screen in screens:
            twin._emulator.ale.act(twin._actions[action])
            twin._emulator.read_screen(screen)
        frame, expected = env.step(action)[0], screens[2:].max(0)
        np.testing.assert_array_equal(env.picture(), expected)
        resized = pictures.resize(pictures.grey(expected), 84, 84)
        np.testing.assert_array_equal(frame[..., 0], resized.astype(np.uint8))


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


def test_no_gymnasium_id_is_taken_for_a_cartridge():
    own = [
        name for name, spec in gymnasium.registry.items() if "ale_py" not in str(spec.entry_point)
    ]
    assert "Blackjack-v1" in own and {settled(name).env_kind for name in own} == {"gym"}
    assert settled("Blackjack").env == "BlackjackNoFrameskip-v4"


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


@needs("vizdoom")
def test_the_maze_shows_the_view_that_its_time_limit_cut_off():
    env = make_env("", env_kind="maze")
    env.reset()
    *earlier, last = (env.step(2) for _ in range(525))
    env.close()
    assert last[2:4] == (False, True) and not any(result[3] for result in earlier)
    assert (last[0][..., -1] != last[0][..., -2]).any()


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
