"""Runs the graph on parts of a batch, feeding what each set of fetches needs and no more."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..batch import Batch
from ..config import Config
from ..graph.encoders import ENCODERS
from ..graph.features import FEATURE_SPACES
from ..graph.framework import Tensor
from ..graph.images import as_words
from ..graph.inputs import Reader
from ..graph.losses import ancestors
from ..graph.policies import POLICIES
from ..interfaces import Spaces
from ..parts import Part
from .session import Call, Feed, Session

_LARGEST_UPLOAD = 2**31  # Bytes of images that we keep on a GPU.
_WORTH_A_THREAD = 2e7  # Transitions × weights. Less takes no longer than handing it over.
_WORTH_CUTTING = 1e8  # Less is quicker as one run, spread over the cores.
_WORTH_SPREADING = 128  # Transitions. Fewer take no longer than waking a thread.


def part_size(config: Config, spaces: Spaces, on_gpu: bool) -> int:
    """Transitions in one run of the graph: enough to fill the device, few enough to fit it."""
    draws_images = FEATURE_SPACES.of(config).decode is not None
    if not (spaces.is_image or spaces.image):
        return 2048
    if on_gpu:
        size = 512 if draws_images else 2048
    elif draws_images:
        size = 32
    else:  # A recurrent policy reads its weights at every step, so it wants many segments.
        size = 1024 if POLICIES.of(config).recurrent else 256
    return max(32, size // ENCODERS.of(config).bulk)


class Feeder:
    """Attributes:
    part_size: The most transitions in one run of the graph, unless a segment has more.
    smallest_part: The fewest that are worth a thread of their own.
    """

    def __init__(self, session: Session) -> None:
        self._session, model = session, session.model
        self._inputs = model.inputs
        self._plans: dict[tuple[Any, ...], tuple[Call, list[Reader], list[Tensor]]] = {}
        self._uploaded: np.ndarray | None = None
        self.part_size = part_size(model.config, model.spaces, session.on_gpu)
        # A loop's operations wait for each other.
        self._may_spread = session.threads > 1 and not POLICIES.of(model.config).recurrent
        worth = _WORTH_CUTTING if self._may_spread else _WORTH_A_THREAD
        weights = sum(variable.shape.num_elements() for variable in model.trainable.values())
        by_weights = 0 if model.spaces.is_image else int(worth / max(weights, 1))
        self.smallest_part = max(16, by_weights)

    def upload(self, batch: Batch) -> None:
        """Sends a rollout's images to a GPU once, if they fit, for all runs to pick from."""
        images, self._uploaded = self._inputs.images, None
        if images.upload is not None and batch.frames.nbytes <= _LARGEST_UPLOAD:
            self._session.run(images.upload, {images.uploaded: as_words(batch.frames)})
            self._uploaded = batch.frames

    def cut(self, whole: Part, keep_time: bool) -> list[Part]:
        whole.frames_on_device = whole.batch.frames is self._uploaded
        return whole.cut(self.part_size, self.smallest_part, self._session.threads, keep_time)

    def _plan(
        self, fetches: Sequence[Any], part: Part, given: Feed, spread: bool
    ) -> tuple[Call, list[Reader], list[Tensor]]:
        """The call, the readers of its first feeds, and its other feeds, which are in `given`."""
        inputs = self._inputs
        replaced = [name for name in part.batch.extras if name in inputs.replaceable]
        key = (*map(id, fetches), part.frames_on_device, spread, *replaced, *map(id, given))
        if key not in self._plans:
            readers = dict(inputs.readers)
            for name in replaced:
                readers[inputs.replaceable[name]] = _extra_reader(name)
            if part.frames_on_device:
                del readers[inputs.images.words]
            operations = ancestors(fetches, [*readers, *given])
            read = {id(x) for op in operations for x in op.inputs} | set(map(id, fetches))
            own = [tensor for tensor in readers if id(tensor) in read]
            others = [tensor for tensor in given if id(tensor) in read]
            call = self._session.call(fetches, own + others, spread)
            self._plans[key] = call, [readers[tensor] for tensor in own], others
        return self._plans[key]

    def run(
        self, fetches: Sequence[Any], parts: Sequence[Part], feeds: Sequence[Feed]
    ) -> Iterable[list[Any]]:
        """The fetches' values for each part in turn. `feeds` has what else each is given."""
        spread = self._may_spread and len(parts) == 1 and parts[0].size >= _WORTH_SPREADING
        call, readers, others = self._plan(fetches, parts[0], feeds[0], spread)

        def run_part(job: tuple[Part, Feed]) -> list[Any]:
            part, feed = job
            return call(*[read(part) for read in readers], *[feed[x] for x in others])

        return self._session.map(run_part, list(zip(parts, feeds, strict=True)))


def _extra_reader(name: str) -> Reader:
    return lambda part: part.take(part.batch.extras[name])
