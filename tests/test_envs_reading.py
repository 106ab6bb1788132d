"""How a user's observations and actions are read."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import FrameStackObservation

from large_scale_curiosity import UsageError, make_env
from large_scale_curiosity.config import EnvConfig
from large_scale_curiosity.envs.episodes import RecordedEnv
from large_scale_curiosity.envs.reading import reader_of

from . import toys
from .env_helpers import needs, probed, spec_of

TWO = spaces.Discrete(2)


def adapted(observations, actions=TWO, wrap=lambda env: env, **flags):
    env = RecordedEnv(spec_of(lambda: wrap(toys.Anything(observations, actions)), **flags), 0, 0)
    found = env.spaces
    for action in found.actions.sample(np.random.default_rng(0), 4):
        env.step(action * (3 if found.actions.kind == "continuous" else 1))
    assert env.frame.shape == found.frame and env.frame.dtype == found.dtype
    return found


def reader(space, **flags):
    return reader_of(space, EnvConfig(**flags), None)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


POSITION = spaces.Box(0, 1, (2,))
READINGS = [
    (image(64, 48, 3), {}, "image", (84, 84, 12)),
    (image(64, 48, 3), {"colour": 0}, "image", (84, 84, 4)),
    (image(3, 100, 120), {"frame_stack": 1}, "image", (84, 84, 3)),
    (image(20, 30), {}, "image", (84, 84, 4)),
    (image(4, 84, 84), {}, "image", (84, 84, 4)),
    (image(4, 84, 84, 3), {}, "image", (84, 84, 12)),
    (image(2, 3, 90, 60), {"colour": 0}, "image", (84, 84, 2)),
    (spaces.Box(0, 1, (32, 32, 3)), {}, "image", (84, 84, 12)),
    (spaces.Box(0, 1, (84, 84)), {}, "image", (84, 84, 4)),
    (spaces.Dict(left=image(9, 9), right=image(99, 9, 4)), {}, "image", (84, 84, 20)),
    (spaces.Box(0, 1, (10, 8)), {}, "vector", (80,)),
    (spaces.Box(0, 1, (10, 8)), {"read_as": "image"}, "image", (84, 84, 4)),
    (spaces.Box(-1e10, 1e10, (70, 70)), {}, "vector", (4900,)),
    (spaces.Box(0, 2**31 - 1, (10, 8), np.int64), {}, "vector", (80,)),
    (spaces.Box(-1, 1, (3, 2)), {"frame_stack": 2}, "vector", (12,)),
    (spaces.Box(0, 1, ()), {}, "vector", (1,)),
    (spaces.Box(0, 9, (3,), np.int64), {}, "vector", (3,)),
    (spaces.Box(0, 9, (3,), np.int64), {"read_as": "symbols"}, "symbols", (30,)),
    (image(9, 9), {"read_as": "vector"}, "vector", (81,)),
    (spaces.Box(-1, 3, (10, 8), np.int8), {}, "symbols", (400,)),
    (spaces.Box(0, 1, (10, 10, 6), bool), {}, "symbols", (600,)),
    (spaces.Discrete(5, start=2), {}, "symbols", (5,)),
    (spaces.Discrete(5), {"read_as": "vector"}, "vector", (5,)),
    (spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(4)]), {}, "symbols", (9,)),
    (spaces.Tuple([spaces.Discrete(3), POSITION]), {}, "vector", (5,)),
    (spaces.Dict(arm=POSITION, note=spaces.Text(9)), {}, "vector", (2,)),
    (spaces.Dict(eye=image(9, 9), arm=POSITION), {"obs_key": "arm"}, "vector", (2,)),
    (spaces.Dict(eye=image(9, 9), arm=POSITION), {"frame_stack": 1}, "mixed", (84 * 84 + 2,)),
]


@pytest.mark.parametrize(("space", "flags", "kind", "shape"), READINGS, ids=str)
def test_observation_spaces(space, flags, kind, shape):
    found = adapted(space, **flags)
    assert found.observation == shape
    forms = (found.is_image, found.symbols, bool(found.image))
    assert forms == (kind == "image", kind == "symbols", kind == "mixed")


@pytest.mark.parametrize(("space", "flags"), [case[:2] for case in READINGS], ids=str)
def test_a_batch_is_read_as_its_members_are(space, flags):
    batched = gymnasium.vector.utils.batch_space(space, 3)
    batched.seed(0)
    batch, read = batched.sample(), reader(space, **flags)
    members = [read(member) for member in gymnasium.vector.utils.iterate(batched, batch)]
    np.testing.assert_array_equal(read(batch, (3,)), members, strict=True)


def test_a_stack_of_three_is_neither_blended_nor_stacked_again():
    stacked = adapted(image(84, 84), wrap=lambda env: FrameStackObservation(env, 3), colour=0)
    assert stacked.observation == (84, 84, 3)
    frames = np.random.default_rng(0).integers(256, size=(4, 84, 84, 3), dtype=np.uint8)
    np.testing.assert_array_equal(reader(image(4, 84, 84, 3))(frames), np.concatenate(frames, -1))


@pytest.mark.parametrize("seed", range(8))
def test_a_small_picture_keeps_every_pixel(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(8, 85, 2)
    pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    frame = reader(image(height, width, 3))(pixels)
    rows, columns = (-(-np.arange(side) * 84 // side) for side in (height, width))
    np.testing.assert_array_equal(frame[rows][:, columns], pixels)


def test_a_large_picture_is_averaged_and_a_fourth_channel_is_no_transparency():
    pixels = np.zeros((168, 168, 4), np.uint8)
    pixels[::2, :, 0] = 200
    assert (reader(image(168, 168, 4))(pixels)[1:-1] == [100, 0, 0, 0]).all()


def test_an_image_is_scaled_from_its_bounds_unless_they_are_false():
    read = reader(spaces.Box(-1, 1, (84, 84)))
    assert [read(np.full((84, 84), value))[0, 0, 0] for value in (-1, 0.2, 1.1)] == [0, 153, 255]
    with pytest.raises(ValueError, match="space says -1 to 1"):
        read(np.full((84, 84), 200.0))


def test_pixels_come_first_and_text_is_named():
    read = reader(spaces.Dict(arm=POSITION, eye=image(9, 9), note=spaces.Text(9)))
    frame = read({"arm": [0.25, 0.5], "eye": np.full((9, 9), 7, np.uint8), "note": "go"})
    assert frame.tolist() == [7] * 84 * 84 + [0.25, 0.5]
    assert read.layout.description.endswith("text is left out: note")


def test_symbols_are_one_hot_and_stay_in_their_space():
    read = reader(spaces.Box(-1, 1, (1, 2), np.int8))
    assert read([[1, -1]]).tolist() == [0, 0, 1, 1, 0, 0]
    for read_bad in (lambda: read([[2, 0]]), lambda: read([[-2, 0]]), lambda: reader(TWO)(-1)):
        with pytest.raises(ValueError, match="outside its space"):
            read_bad()


@needs("minigrid")
def test_minigrids_views():
    from minigrid import wrappers

    def made(wrap):
        return make_env(lambda: wrap(gymnasium.make("MiniGrid-Empty-8x8-v0")))

    env, seen = made(wrappers.FullyObsWrapper), set()
    for x, y in np.ndindex(6, 6):
        env.reset()
        env.unwrapped.agent_pos = (x + 1, y + 1)
        seen |= {env.step(0)[0].tobytes() for _ in range(4)}
    assert len(seen) == 6 * 6 * 4
    for wrap, shape in [
        (wrappers.ImgObsWrapper, (980,)),
        (wrappers.OneHotPartialObsWrapper, (984,)),
        (lambda env: wrappers.ViewSizeWrapper(env, 9), (9 * 9 * 20 + 4,)),
        (lambda env: FrameStackObservation(wrappers.ImgObsWrapper(env), 2), (2 * 980,)),
        (lambda env: wrappers.ImgObsWrapper(wrappers.RGBImgPartialObsWrapper(env)), (84, 84, 12)),
    ]:
        observation = made(wrap).reset()[0]
        assert (observation.shape, observation.dtype) == (shape, np.uint8)


def test_the_run_says_how_the_observation_is_read():
    assert probed(spec_of("CartPole-v1")).about["observation"] == "4 numbers"
    assert probed(spec_of("tests.toys:Homemade")).about["observation"] == (
        "one 8×8 grey image, resized to 84×84; the last 4 frames are stacked"
    )


@pytest.mark.parametrize(
    ("env", "flags", "checksum"),
    [
        ("tests.stored_toys:Table", {}, 841117733),
        ("tests.stored_toys:Crane", {}, 2699649043),
        ("FrozenLake-v1", {}, 2801432647),
        pytest.param("minigrid:MiniGrid-DoorKey-8x8-v0", {}, 2179339658, marks=needs("minigrid")),
        ("ale_py:ALE/Pong-v5", {"colour": False}, 2043019119),
        ("ale_py:ALE/Pong-v5", {"colour": True}, 1234561546),
    ],
)
def test_format_1_is_read_to_the_byte(env, flags, checksum):
    """The checksums are those of 5660f5e."""
    recorded = RecordedEnv(spec_of(env, read_as="format1", **flags), 0, 3)
    for action in recorded.spaces.actions.sample(np.random.default_rng(0), 4):
        recorded.step(action)
    assert recorded.report()[2][0] == checksum


@pytest.mark.parametrize(
    ("space", "width"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, -1]]), 11),
        (spaces.MultiBinary(3), 6),
        (spaces.Box(-0.1, 0.3, (2, 2), np.float64), 4),
        (spaces.Box(-0.1, 0.3, ()), 1),
    ],
    ids=str,
)
def test_action_spaces(space, width):
    assert adapted(TWO, space).actions.width == width


@pytest.mark.parametrize(
    ("space", "flags", "message"),
    [
        (spaces.Text(5), {}, "Text"),
        (spaces.Dict(path=spaces.Sequence(TWO), arm=POSITION), {}, "Sequence.*--obs_key"),
        (spaces.Box(-9, 9, (400, 400)), {}, "100,000 numbers.*--read_as"),
        (spaces.Discrete(10**9), {}, "100,000 numbers"),
        (POSITION, {"read_as": "image"}, "--read_as image needs"),
        (spaces.Box(-np.inf, np.inf, (3, 3)), {"read_as": "symbols"}, "--read_as symbols needs"),
        (spaces.Dict(arm=POSITION), {"obs_key": "arn"}, "Did you mean arm"),
        (TWO, {"actions": spaces.Tuple([TWO])}, "Tuple"),
    ],
    ids=str,
)
def test_refusals(space, flags, message):
    with pytest.raises(UsageError, match=message):
        adapted(space, **flags)


@pytest.mark.filterwarnings("ignore")
def test_make_env_takes_a_function_and_shows_the_users_environment():
    own = toys.Counter()
    assert make_env(lambda: gymnasium.Wrapper(own)).unwrapped is own
    check_env(make_env("CartPole-v1"), skip_render_check=True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        make_env("CartPole-v1").step(0)
