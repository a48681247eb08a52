"""`report`: a study, a forecast or a risk result as one HTML file."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from windthrow.engine.errors import InputError
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.sources import Reportable, opened
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.jobs import Job, StagePlan, count_done
from windthrow.pipelines.study.outputs import REPORT
from windthrow.storage.forecasts import Forecast, Risk
from windthrow.storage.location import Bytes, Location, Source
from windthrow.storage.publishing import Format, Output, Publisher, key_of

if TYPE_CHECKING:
    from windthrow.pipelines.reporting.page import Page

# Raise this when the pages change, so that stored ones are written again.
_ALGORITHM = 2
BRIEFING = Format(name="briefing", version=1, owns=("briefing.html",), command="report")


@dataclass(frozen=True)
class Report:
    """A page, and the file that holds it, if any. A notebook shows it."""

    file: Location | None
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    source: Reportable, *, to: Source | None = None, events: Sequence[str] | str = ()
) -> Report:
    """Write the report of a study that has been run, or of a folder from `forecast` or `risk`.

    It goes beside the results, unless `to` names a file. `events` are those to put on a study's
    map, in place of the largest.
    """
    target = None if to is None else Location.of(to)
    if target and not target.name.lower().endswith((".html", ".htm")):
        raise InputError(f"{target} is no name for a web page. End it in .html.")
    results, folder = opened(source)
    names = [events] if isinstance(events, str) else list(dict.fromkeys(events))
    if names and not isinstance(results, Contents):
        raise InputError("Only a study's report has events to choose from. Leave them out.")
    request = Request.of(results, names)
    if target is None and folder is not None:
        page = request.publish(folder)
        return Report(folder / request.form.owns[0], bytes(page()).decode())
    content = request.content()
    if target is not None:
        target.write(content)
        summary.count("report", "pages written", 1)
        summary.remark("report", f"in {target}")
    return Report(target, content.decode())


def write_briefing(folder: Source) -> None:
    """Bring briefing.html in a forecast's folder up to date."""
    Request.of(Forecast.open(folder)).publish(Location.of(folder))


@dataclass(frozen=True)
class Request:
    """A page to make, and the key of all that it shows."""

    results: Contents | Forecast | Risk
    events: Sequence[str]
    form: Format
    key: str

    @classmethod
    def of(cls, results: Contents | Forecast | Risk, events: Sequence[str] = ()) -> Request:
        shown = results.digest if isinstance(results, Contents) else dict(results.files)
        form = BRIEFING if isinstance(results, Forecast) else REPORT
        return cls(results, events, form, key_of(_ALGORITHM, shown, events))

    def plan(self, folder: Location) -> list[StagePlan]:
        done = count_done(Output.find(folder, self.form), [Job("page", self.key)])
        return [StagePlan(stage="report", tasks=1, done=done)]

    def publish(self, folder: Location) -> Callable[[], Bytes]:
        """Gives a function that reads the page back."""
        (name,) = self.form.owns
        with Publisher(folder, self.form, {}) as publisher:
            current = publisher.reuse("page", self.key)
            if not current:
                publisher.record(publisher.folder.piece("page", self.key, {name: self.content()}))
            (file,) = publisher.finish().files()
        summary.count("report", f"pages {'up to date' if current else 'written'}", 1)
        summary.remark("report", f"in {folder / name}")
        return file.read

    def content(self) -> bytes:
        return self._page().html(f"{self.form.name}.html")

    def _page(self) -> "Page":
        from windthrow.pipelines.reporting import briefing, layout

        if isinstance(self.results, Forecast):
            return briefing.briefing(self.results)
        if isinstance(self.results, Risk):
            return layout.risk_page(self.results)
        return layout.study_page(self.results, self.events)
