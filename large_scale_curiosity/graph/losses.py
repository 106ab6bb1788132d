"""A loss with its weight, and the check on tensors that components hand over."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ..config import Config
from ..errors import UsageError
from .framework import Operation, Tensor, tf

_RULE = "must have the shape [B, T]"
_FLAGS_BY_NAME = {"aux": "aux_coeff", "dyn_loss": "dyn_coeff"}


@dataclass(frozen=True)
class Loss:
    """`[B, T]` values, and the weight of their mean: a number, or the flag that gives it."""

    values: Tensor
    weight: float | str = 1.0

    @classmethod
    def named(cls, name: str, loss: Loss | Tensor) -> Loss:
        """A bare tensor weighs 1, unless it is called `aux` or `dyn_loss`."""
        return loss if isinstance(loss, Loss) else cls(loss, _FLAGS_BY_NAME.get(name, 1.0))

    def weighted(self, config: Config) -> Tensor:
        if not isinstance(self.weight, str):
            return self.weight * self.values
        if self.weight not in config.flags():
            raise UsageError(f"--method {config.method} has no flag {self.weight} for its loss.")
        return config.flags()[self.weight] * self.values

    def trains(self) -> bool:
        """Whether it reads a variable. That of frozen features, for one, is a constant."""
        return any(op.type == "VarHandleOp" for op in ancestors([self.values]))


def check_shape(what: str, tensor: Tensor, shape: Tensor) -> Tensor:
    """`tensor`, which must be float32 `[B, T]`. B and T are known only when the graph runs."""
    if not tf.is_tensor(tensor) or tensor.dtype != tf.float32 or tensor.shape.rank not in (2, None):
        raise UsageError(f"{what} {_RULE} and the type float32, but is {tensor!r}.")
    fits = tf.reduce_all(tf.equal(tf.shape(tensor), shape))
    check = tf.raw_ops.Assert(condition=fits, data=[shape, tf.shape(tensor)], name="check_shape")
    check.what = what  # Not in `data`, since a GPU holds no text.
    with tf.control_dependencies([check]):
        return tf.identity(tensor)


def explain_failed_check(graph: Any, message: str) -> None:
    """Raises a `UsageError` if this message of TensorFlow's comes from `check_shape`."""
    pattern = r"failed: (\[.*?\]) (\[.*?\]).*?\{\{node (\S*check_shape\w*)\}\}"
    if found := re.search(pattern, message, re.DOTALL):
        wanted, given = (shape.replace(" ", ", ") for shape in found.group(1, 2))
        what = graph.get_operation_by_name(found[3]).what
        raise UsageError(f"{what} {_RULE}, which is {wanted} here, but has {given}.") from None


def ancestors(
    fetches: Iterable[Tensor | Operation], fed: Collection[Tensor] = ()
) -> set[Operation]:
    """The operations that must run to compute `fetches`, given the values of `fed`."""
    known = {id(tensor) for tensor in fed}
    waiting: list[Operation] = [
        getattr(fetch, "op", fetch) for fetch in fetches if id(fetch) not in known
    ]
    found = set()
    while waiting:
        if (op := waiting.pop()) not in found:
            found.add(op)
            waiting += [x.op for x in op.inputs if id(x) not in known] + op.control_inputs
    return found


def idle_flags(losses: Iterable[Loss]) -> set[str]:
    """The general weights that scale no loss which trains anything."""
    return set(_FLAGS_BY_NAME.values()) - {str(loss.weight) for loss in losses if loss.trains()}
