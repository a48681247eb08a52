"""The summary of a catalogue, with whatever makes it less than was asked for."""

from windthrow.engine.storms.ids import Serials
from windthrow.pipelines.catalogue.gaps import gap_table
from windthrow.pipelines.catalogue.request import Request
from windthrow.pipelines.runtime import summary
from windthrow.storage.publishing import Output

STAGE = "storms"


def report(
    request: Request, output: Output, per_layer: list[int], missing: dict[str, Serials]
) -> None:
    """`missing` gives each field's steps without data."""
    for layer, number in zip(request.method.layers, per_layer, strict=True):
        summary.count(STAGE, f"{layer.kind} objects at {layer.threshold}", number)
        if not number:
            summary.remark(STAGE, f"No {layer.field} reaches the threshold {layer.threshold}.")
    for name in ("tracks", "storms"):
        summary.count(STAGE, name, output.meta["counts"][name])
    for name, steps in missing.items():
        summary.count(STAGE, f"steps without {name}, recorded as gaps", len(steps))
    meta = output.meta
    summary.remark(STAGE, f"{output.folder.root} covers {meta['start']} to {meta['end']}.")
    for text in _shortfalls(request, missing):
        summary.remark(STAGE, text)


def _shortfalls(request: Request, missing: dict[str, Serials]) -> list[str]:
    cube, texts = request.cube, []
    first, stop = request.stretches[0].span.start, request.stretches[-1].span.stop
    period, (before, after) = request.period, cube.layout.axis.times([first - 1, stop])
    if (period.start is not None and period.start <= before) or (
        period.end is not None and after <= period.end
    ):
        texts.append(f"That is less than the period asked for: {cube} holds no more of it.")
    if not cube.output.state.finished:
        texts.append(f"The last ingest into {cube} did not finish. Complete it and run this again.")
    for kind, name in (("wind", "gust"), ("pressure", "pressure")):
        if name not in missing:
            texts.append(f"{cube} has no {name}, so there are no {kind} objects.")
            continue
        gaps = gap_table({name: missing[name]}, cube.layout.axis).sort_by([("steps", "descending")])
        for gap in gaps[:1].to_pylist():
            span = f"{gap['start']:%Y-%m-%dT%H:%M} to {gap['end']:%Y-%m-%dT%H:%M}"
            texts.append(f"The longest gap in {name} is {span}. The `gaps` table lists all.")
        if len(gaps) > 2 and 2 * len(gaps) > stop - first - len(missing[name]):
            texts.append(
                f"Most frames of {name} lie between gaps, so they form no tracks. Ingest weather "
                "with one step that divides a day, such as 1, 3 or 6 h, into a new store."
            )
    return texts
