"""The Session of one model, and the threads that run parts through it side by side."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Config
from ..errors import RunError
from ..graph.framework import Tensor, hold_banners, prepare_call, spend_onednn_banner, tf
from ..graph.losses import explain_failed_check
from ..graph.model import Model
from ..interfaces import Array, Spaces
from ..reports.timing import Stopwatch
from . import devices, signals

Feed = Mapping[Tensor, Any]
_MOST_THREADS = 8


class Call:
    """`Session.run` for fixed fetches and feeds, without most of its cost in Python.

    It takes the feeds' values in order, and returns the fetches' as a list. With `spread`,
    operations that do not depend on each other run on different cores.
    """

    def __init__(
        self, session: Session, fetches: Sequence[Any], feeds: Sequence[Tensor], spread: bool
    ) -> None:
        self._session, self._feeds = session, list(feeds)
        self._fetches = [session.model.graph.as_graph_element(fetch) for fetch in fetches]
        self._dtypes = [feed.dtype.as_numpy_dtype for feed in feeds]
        fed = [feed.name for feed in feeds]
        targets = [x.name for x in self._fetches if isinstance(x, tf.Operation)]
        names = list({x.name: None for x in self._fetches if x.name not in (*fed, *targets)})
        places = {name: place for place, name in enumerate(names + fed)}
        self._places = [places.get(fetch.name, -1) for fetch in self._fetches]
        if not (names or targets):  # All that is wanted is fed, but TensorFlow must run something.
            targets = [session.model.nothing.name]
        with session.device.arithmetic():
            self._call = signals.deferring(
                prepare_call, session.tf_session, fed, names, targets, session.run_options(spread)
            )

    def __call__(self, *values: Any) -> list[Any]:
        session = self._session
        arrays = list(map(np.asarray, values, self._dtypes, strict=True))
        try:
            if session.is_watched():
                return session.run_watched(
                    self._fetches, dict(zip(self._feeds, arrays, strict=True))
                )
            if session.on_gpu:
                with session.device.arithmetic():
                    found = signals.deferring(self._call, *arrays)
            else:
                found = signals.deferring(self._call, *arrays)
        except tf.errors.ResourceExhaustedError:
            raise RunError("The device ran out of memory. Try more --nminibatches.") from None
        except tf.errors.InvalidArgumentError as error:
            explain_failed_check(session.model.graph, error.message)
            raise
        found = [*found, *arrays, None]
        return [found[place] for place in self._places]


class Session:
    """On a processor, each core takes whole parts in a thread of its own, rather than a slice
    of every operation. Its data then stays in its cache, and it never waits for another core.

    Attributes:
        threads: How many parts run at once.
        watched: Every run goes through `tf_session.run`, where it can be looked at.
    """

    def __init__(
        self, config: Config, spaces: Spaces, cores: int, stopwatch: Stopwatch, with_policy: bool
    ) -> None:
        self.device = devices.choose(config)
        self.on_gpu = self.device.on_gpu
        self.threads = 1 if self.on_gpu else min(cores, _MOST_THREADS)
        self.stopwatch = stopwatch
        self.watched = False
        settings = self.device.session_config(
            intra_op_parallelism_threads=cores // self.threads,
            inter_op_parallelism_threads=min(cores, _MOST_THREADS),
            use_per_session_threads=True,  # The user's threads might take signals.
        )
        # On a processor, Grappler's passes cost more at the start than they ever save.
        settings.graph_options.rewrite_options.disable_meta_optimizer = not self.on_gpu
        # This comes first, or building a loop would size the process's threads for us.
        with hold_banners():
            signals.deferring(spend_onednn_banner, settings)
        with self.device.arithmetic():
            self.model = Model(config, spaces, not self.on_gpu, with_policy)
        with hold_banners():
            self.tf_session = signals.deferring(tf.Session, "", self.model.graph, settings)
        self._pool = ThreadPoolExecutor(self.threads)
        self._calls: dict[tuple[int, ...], tuple[Call, Any]] = {}
        self.run(self.model.initialise)
        if self.model.reward.after_init is not None:
            self.run(self.model.reward.after_init)

    def run_options(self, spread: bool = False) -> Any:
        """Unless spread, a processor's operations all stay on the thread that calls the run."""
        return tf.RunOptions(inter_op_thread_pool=0 if self.on_gpu or spread else -1)

    def is_watched(self) -> bool:
        return self.watched or self.stopwatch.is_tracing or devices.process.on_host is not None

    def run_watched(self, fetches: list[Any], feed: Feed) -> list[Any]:
        options = self.run_options()
        metadata = tf.RunMetadata() if self.stopwatch.wants_operations() else None
        if metadata is not None:
            options.trace_level = tf.RunOptions.SOFTWARE_TRACE
        run = self.tf_session.run
        if self.on_gpu:
            run = functools.partial(self.device.run_on_gpu, self.tf_session)
        found: list[Any] = signals.deferring(run, fetches, feed, options, metadata)
        if metadata is not None:
            self.stopwatch.add_operations(metadata.step_stats)
        return found

    def call(self, fetches: Sequence[Any], feeds: Sequence[Tensor], spread: bool = False) -> Call:
        """The `Call` for these, made once."""
        key = (*map(id, fetches), spread, *map(id, feeds))
        if key not in self._calls:  # The fetches are kept, so that their ids stay theirs.
            self._calls[key] = Call(self, fetches, feeds, spread), fetches
        return self._calls[key][0]

    def run(self, fetches: Any, feed: Feed | None = None) -> Any:
        """As `tf.Session.run`."""
        feed = feed or {}
        found = self.call(tf.nest.flatten(fetches), list(feed))(*feed.values())
        return tf.nest.pack_sequence_as(fetches, found)

    def map[T](self, function: Callable[..., T], jobs: Sequence[Any]) -> Iterable[T]:
        """Runs the jobs side by side, and yields in order, so that sums repeat to the bit."""
        if len(jobs) == 1 or self.threads == 1:  # Handing over would gain nothing.
            return map(function, jobs)
        # Enough at a time to keep all busy. More would take memory.
        return self._pool.map(function, jobs, buffersize=self.threads + 1)

    def get_values(self) -> dict[str, Array]:
        variables = self.model.variables
        return dict(zip(variables, self.call(list(variables.values()), [])(), strict=True))

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Sets those of the model's variables that `values` names."""
        names = [name for name in values if name in self.model.variables]
        setters = [self.model.variables[name].initializer for name in names]
        if setters:
            self.call(setters, [op.inputs[1] for op in setters])(*(values[name] for name in names))

    @functools.cached_property
    def meta_graph(self) -> bytes:
        with self.model.graph.as_default():
            meta = self.model.saver.export_meta_graph()
        return bytes(meta.SerializeToString())

    def save(self, values: Mapping[str, Array], prefix: Path) -> None:
        """Has the Saver write `get_values`' earlier result. Any thread may call it at any time."""
        graph, saver = self.model.graph, self.model.saver.saver_def
        done = graph.as_graph_element(saver.save_tensor_name)
        (writer,) = done.op.control_inputs
        names = [name.decode() for name in tf.get_static_value(writer.inputs[1])]
        feed: dict[Any, Any] = {
            x: values[name]
            for name, x in zip(names, writer.inputs[3:], strict=True)
            if name in values
        }
        feed[saver.filename_tensor_name] = str(prefix.resolve())
        try:
            signals.deferring(self.tf_session.run, done, feed, self.run_options())
        except tf.errors.OpError as error:
            # The system's own words, such as "No space left on device", follow the file's name.
            cause = re.search(r"; (.+)", error.message)
            raise OSError(cause[1] if cause else error.message) from None
        prefix.with_name(f"{prefix.name}.meta").write_bytes(self.meta_graph)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.tf_session.close()
