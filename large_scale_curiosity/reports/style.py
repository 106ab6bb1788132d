"""What makes a figure fit to print: colours, names, fonts and files."""

import contextlib
import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .. import files
from ..errors import UsageError

FORMATS = (".png", ".pdf", ".svg")
CONTROL = "PPO"
# Okabe and Ito's, which colour-blind readers tell apart. Their yellow is too pale for a line.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (5, 1)), (0, (1, 1)), (0, (4, 1, 1, 1)), (0, (4, 1, 1, 1, 1, 1)))


def check_figure_path(out: Path) -> None:
    if out.suffix.lower() not in FORMATS:
        raise UsageError(f"A figure's name must end in {', '.join(FORMATS)}, unlike {out}.")


def drawing() -> contextlib.AbstractContextManager[None]:
    """Names stay text, and a PDF has TrueType fonts, since publishers refuse Type 3."""
    return matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "pdf.fonttype": 42})


def lines_of(methods: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each method's colour and dashes. The control comes first, in black."""
    names = set(methods)
    looks = itertools.cycle(itertools.product(_DASHES, _COLOURS))
    control = {CONTROL: {"color": "black", "linestyle": "-"}} if CONTROL in names else {}
    return control | {
        name: {"color": colour, "linestyle": dashes}
        for name, (dashes, colour) in zip(sorted(names - {CONTROL}), looks, strict=False)
    }


def add_legend(figure: Figure, lines: dict[str, Any]) -> None:
    """Under the panels, in as many columns as fit."""
    for columns in range(min(len(lines), 6), 0, -1):
        legend = figure.legend(
            list(lines.values()), list(lines), loc="outside lower center", ncols=columns
        )
        legend.set_frame_on(False)
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def rendered(figure: Figure, suffix: str = ".png") -> bytes:
    with drawing():
        figure.savefig(content := io.BytesIO(), format=suffix.lower()[1:], dpi=150)
    return content.getvalue()


def save(figure: Figure, out: Path) -> None:
    check_figure_path(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    files.replace(out, rendered(figure, out.suffix))


class Inline(Figure):
    """A notebook shows it without `pyplot`."""

    def _repr_png_(self) -> bytes:
        return rendered(self)
