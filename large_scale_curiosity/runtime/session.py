"""The Session of one model, and the threads that run parts through it side by side."""

import functools
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Config
from ..errors import RunError
from ..graph.framework import Tensor, hold_banners, spend_onednn_banner, tf
from ..graph.model import Model
from ..interfaces import Array, Spaces
from ..reports.timing import Stopwatch
from . import devices, signals

Feed = Mapping[Tensor, Any]
_MOST_LANES = 8


class Session:
    """On a processor, each core takes whole parts, a *lane*, rather than a slice of every
    operation. Its data then stays in its cache, and it never waits for another core.
    """

    def __init__(self, config: Config, spaces: Spaces, cores: int, stopwatch: Stopwatch) -> None:
        self.device = devices.choose(config)
        self.on_gpu = self.device.on_gpu
        self.lanes = 1 if self.on_gpu else min(cores, _MOST_LANES)
        self.stopwatch = stopwatch
        with self.device.arithmetic():
            self.model = Model(config, spaces, for_cpu=not self.on_gpu)
        settings = self.device.session_config(
            intra_op_parallelism_threads=cores // self.lanes, inter_op_parallelism_threads=cores
        )
        # On a processor, Grappler's passes cost more at the start than they ever save.
        settings.graph_options.rewrite_options.disable_meta_optimizer = not self.on_gpu
        with hold_banners(), signals.deferred():
            self.tf_session = tf.Session(graph=self.model.graph, config=settings)
            spend_onednn_banner(settings)
        self._threads = ThreadPoolExecutor(self.lanes)
        self.run(self.model.initialise)
        if self.model.reward.after_init is not None:
            self.run(self.model.reward.after_init)

    def run(self, fetches: Any, feed: Feed | None = None, in_lane: bool = False) -> Any:
        """`Session.run`. `in_lane` keeps all its operations on the calling thread."""
        options = tf.RunOptions(inter_op_thread_pool=-1 if in_lane and not self.on_gpu else 0)
        metadata = tf.RunMetadata() if self.stopwatch.wants_operations() else None
        if metadata is not None:
            options.trace_level = tf.RunOptions.SOFTWARE_TRACE
        try:
            with signals.deferred():
                if self.on_gpu:
                    result = self.device.run_on_gpu(
                        self.tf_session, fetches, feed, options, metadata
                    )
                else:
                    result = self.tf_session.run(fetches, feed, options, metadata)
        except tf.errors.ResourceExhaustedError:
            raise RunError("The device ran out of memory. Try more --nminibatches.") from None
        if metadata is not None:
            self.stopwatch.add_operations(metadata.step_stats)
        return result

    def run_each(self, fetches: Any, feeds: Iterable[Feed]) -> Iterator[Any]:
        """Runs the feeds side by side, and yields in order, so that sums repeat to the bit."""
        waiting: deque[Future[Any]] = deque()
        for feed in feeds:
            waiting.append(self._threads.submit(self.run, fetches, feed, True))
            if len(waiting) > self.lanes + 1:  # Enough to keep the lanes busy; more take memory.
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def get_values(self) -> dict[str, Array]:
        values: dict[str, Array] = self.run(self.model.variables)
        return values

    def set_values(self, values: Mapping[str, Array]) -> None:
        """Sets those of the model's variables that `values` names."""
        setters = {n: v.initializer for n, v in self.model.variables.items() if n in values}
        self.run(setters, {op.inputs[1]: values[name] for name, op in setters.items()})

    def fingerprint(self) -> int:
        """A checksum of the trainable variables, which must all be finite."""
        checksum = 0
        for name, value in self.run(self.model.trainable).items():
            if not np.isfinite(value).all():
                raise RunError(f"Training diverged: {name} is no longer finite. Try a lower --lr.")
            checksum = zlib.crc32(value.tobytes(), checksum)
        return checksum

    @functools.cached_property
    def _meta_graph(self) -> bytes:
        with self.model.graph.as_default():
            meta = self.model.saver.export_meta_graph()
        return bytes(meta.SerializeToString())

    def save(self, prefix: Path) -> None:
        try:
            with self.model.graph.as_default():
                self.model.saver.save(
                    self.tf_session,
                    str(prefix.resolve()),
                    write_meta_graph=False,
                    write_state=False,
                )
        except tf.errors.OpError as error:
            # The system's own words, such as "No space left on device", follow the file's name.
            cause = re.search(r"; (.+)", error.message)
            raise OSError(cause[1] if cause else error.message) from None
        prefix.with_name(f"{prefix.name}.meta").write_bytes(self._meta_graph)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.tf_session.close()
