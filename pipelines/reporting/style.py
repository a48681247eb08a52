"""One look for every figure, on a page or in a notebook."""

import io
import warnings
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from windthrow.pipelines.figures.answers import COLOURS

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,
    # The browser sets the text, so that names in any script are legible.
    "svg.fonttype": "none",
    "svg.hashsalt": "windthrow",
}
_METADATA = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "png": {"Software": None}}


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def drawn(*args: P.args, **options: P.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            figure = draw(*args, **options)
            # Users' names stay text when the figure is saved later, under other settings.
            for text in figure.findobj(Text):
                text.set_parse_math(False)
        # A notebook shows a figure made without pyplot only if it has this.
        figure._repr_png_ = partial(saved, figure, "png", dpi=100)  # type: ignore[attr-defined]
        return figure

    return drawn


def saved(figure: Figure, form: str, *, dpi: int = 150) -> bytes:
    picture = io.BytesIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        if form == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(picture, format=form, dpi=dpi, metadata=_METADATA[form])
    return picture.getvalue()
