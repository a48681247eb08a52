"""The blocks of a page, and the page as one HTML file that fetches nothing."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import pandas as pd

from windthrow.pipelines.reporting import words
from windthrow.storage.location import Bytes

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure

_ASSETS = Path(__file__).with_name("assets")
# Each column's heading, and how to write its values. Those written by `str` are text.
Columns = dict[str, tuple[str, Callable[[Any], str]]]


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""
    kind = "text"


@dataclass(frozen=True)
class Tiles:
    """Headline figures, by what they measure."""

    values: Mapping[str, str]
    kind = "tiles"


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[Sequence[str]]
    is_text: list[bool]
    kind = "table"

    @classmethod
    def of(cls, caption: str, frame: pd.DataFrame, columns: Columns, most: int = 20) -> Table:
        """The first rows, in those of the columns that hold any value."""
        if len(frame) > most:
            caption = f"{caption}: {most} of {len(frame):,}"
        shown = frame.head(most)
        kept = {n: c for n, c in columns.items() if n in shown and shown[n].notna().any()}
        cells = [
            [words.UNKNOWN if pd.isna(value) else write(value) for value in shown[name]]
            for name, (_, write) in kept.items()
        ]
        return cls(
            caption,
            [heading for heading, _ in kept.values()],
            list(zip(*cells, strict=True)),
            [write is str for _, write in kept.values()],
        )


@dataclass(frozen=True)
class Picture:
    caption: str
    address: str
    wide: bool = False
    kind = "picture"

    @classmethod
    def of(cls, caption: str, figure: "Figure", form: str = "svg") -> Picture:
        """An image element runs no script, whatever text the figure holds."""
        from windthrow.pipelines.reporting.style import saved

        return cls(caption, data_address(saved(figure, form), form))


def data_address(content: Bytes, form: str) -> str:
    kind = "svg+xml" if form == "svg" else form
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Gallery:
    """Blocks side by side, as many as fit."""

    blocks: Sequence[Block]
    kind = "gallery"


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence[Block]
    kind = "folded"


@dataclass(frozen=True)
class Map:
    """`content` is what assets/map.js draws, and `chooser` names what its views are of."""

    chooser: str
    content: dict[str, Any]
    kind = "map"


Block = Text | Tiles | Table | Picture | Gallery | Folded | Map


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`shapes` are the areas that all its maps share."""

    title: str
    subtitle: str
    sections: Iterable[Section]
    shapes: dict[str, Any] = field(default_factory=dict)

    def html(self, template: str) -> bytes:
        sections = [section for section in self.sections if section.blocks]
        has_map = any(block.kind == "map" for section in sections for block in section.blocks)
        scripts = [*_bokeh(), _ASSETS / "map.js"] if has_map else []
        text = (
            _templates()
            .get_template(template)
            .render(
                page=self,
                sections=sections,
                simulated="simulated" in self.title.lower(),
                scripts=[file.read_text(encoding="utf-8") for file in scripts],
            )
        )
        return text.encode()


def _bokeh() -> list[Path]:
    """BokehJS as the package ships it. Importing the package would cost a second."""
    spec = find_spec("bokeh")
    assert spec is not None
    assert spec.origin is not None
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return [folder / "bokeh.min.js", folder / "bokeh-api.min.js"]


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {}
    templates.policies["json.dumps_function"] = lambda value: orjson.dumps(
        value, option=orjson.OPT_SERIALIZE_NUMPY
    ).decode()
    return templates
