"""The pass that gives ids forward in time, and the task that writes tracks and storms.

Only the objects in each block's last frame pass through the client. A storm is filed under the
block in which it ends, so appending rewrites no finished storm.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from windthrow.engine.storms import summaries
from windthrow.engine.storms.footprints import Footprints
from windthrow.engine.storms.ids import Handover, Ids, Serials
from windthrow.pipelines.catalogue.blocks import footprint_path, lineage_path
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.jobs import Job
from windthrow.storage import catalogue, parquet
from windthrow.storage.publishing import Folder, Piece, StoredFile, key_of

_SUMMARISED = ("serial", "extreme", "severity", "peak_lon", "peak_lat")


@dataclass(frozen=True)
class Chapter:
    """One block's lineage, with the ids that the block before hands over."""

    name: str
    steps: range
    lineage: StoredFile
    footprints: StoredFile
    handover: Handover


@dataclass(frozen=True)
class History:
    """A block, after the earlier ones that its ending storms reach back to."""

    chapters: list[Chapter]
    continuing: Serials
    unseen: dict[str, Serials]


def history_jobs(
    pieces: list[Piece],
    spans: list[range],
    unseen: dict[str, Serials],
    folder: Folder,
    ids: Ids,
    compute: Compute,
    salt: str,
) -> list[Job]:
    """`spans` are the blocks' steps on the time axis, and `unseen` those that fields lack."""
    chapters = [
        Chapter(
            piece.name,
            span,
            folder.file(piece, lineage_path(piece.name)),
            folder.file(piece, footprint_path(piece.name)),
            Handover.empty(),
        )
        for piece, span in zip(pieces, spans, strict=True)
    ]
    entering, keys, leaving = [], [], Handover.empty()
    edges = compute.map(_edges, chapters, label="storms: giving ids", shared=[ids])
    for n, (roots, last) in enumerate(edges):
        handover = Handover(roots[0], leaving.track_of(roots[0]), leaving.storm_of(roots[0]))
        chapters[n] = chapter = replace(chapters[n], handover=handover)
        keys.append(key_of(chapter.lineage.digest, chapter.footprints.digest, vars(handover)))
        entering.append(np.unique(handover.storm_of(roots[1])))
        leaving = last.after(handover)
    entering.append(np.empty(0, np.int64))
    starts, jobs = [span.start for span in spans], []
    for n, chapter in enumerate(chapters):
        ending = np.setdiff1d(entering[n], entering[n + 1])
        first = bisect_right(starts, ids.steps(ending).min()) - 1 if len(ending) else n
        reach = starts[first] - 1, chapter.steps.stop + 1
        near = {name: steps[slice(*steps.searchsorted(reach))] for name, steps in unseen.items()}
        history = History(chapters[first : n + 1], entering[n + 1], near)
        key = key_of(salt, keys[first : n + 1], history.continuing, near)
        jobs.append(Job(f"ids-{chapter.name}", key, history))
    return jobs


def _edges(chapter: Chapter, ids: Ids) -> tuple[tuple[Serials, Serials], Handover]:
    """The objects before the block that give it any id, and a storm id; and its last frame."""
    lineage = catalogue.decode_arrays(chapter.lineage)
    tracks, storms = (
        np.unique(roots[ids.steps(roots) < chapter.steps.start])
        for roots in (lineage["track"], lineage["storm"])
    )
    last = ids.steps(lineage["serial"]) == chapter.steps[-1]
    handover = Handover(lineage["serial"][last], lineage["track"][last], lineage["storm"][last])
    return (np.union1d(tracks, storms), storms), handover


def build_history(
    job: Job, folder: Folder, ids: Ids, base: int | None, settings: dict[str, Any]
) -> Piece:
    history: History = job.item
    chapter = history.chapters[-1]
    lineage = catalogue.decode_arrays(chapter.lineage)
    serials, storms = lineage["serial"], chapter.handover.storm_of(lineage["storm"])
    tracks = chapter.handover.track_of(lineage["track"])
    motion = [name for name in lineage if name not in (*_SUMMARISED, "track", "storm")]
    track_table = pa.table(
        {"object_id": ids.text(serials), "time": ids.times(serials)}
        | {"track_id": ids.text(tracks), "storm_id": ids.text(storms)}
        | {name: pa.array(lineage[name], from_pandas=True) for name in motion}
    )
    ending = np.setdiff1d(storms, history.continuing)
    objects, footprints = _gather(history, ending, ids)
    storm_table = summaries.summarise(objects, footprints, ids, base, history.unseen)
    files = {
        f"tracks/{chapter.name}.parquet": catalogue.encode(track_table, settings),
        f"storms/{chapter.name}.parquet": catalogue.encode(storm_table, settings),
        f"footprints/{chapter.name}.parquet": _encode_footprints(footprints, ids, settings),
    }
    meta = {"tracks": int(np.count_nonzero(tracks == serials)), "storms": len(ending)}
    return folder.piece(job.name, job.key, files, meta)


def _gather(history: History, storms: Serials, ids: Ids) -> tuple[dict[str, Any], Footprints]:
    parts = []
    merged: list[Footprints] = []
    for chapter in history.chapters:
        lineage = catalogue.decode_arrays(chapter.lineage)
        lineage["storm"] = chapter.handover.storm_of(lineage["storm"])
        wanted = np.isin(lineage["storm"], storms)
        parts.append({name: lineage[name][wanted] for name in ("storm", *_SUMMARISED)})
        found = Footprints(**catalogue.decode_arrays(chapter.footprints))
        found = replace(found, storms=chapter.handover.storm_of(found.storms))
        merged = [sum(merged, found.select(np.isin(found.storms, storms))).merged(ids.grid)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, merged[0]


def _encode_footprints(footprints: Footprints, ids: Ids, settings: dict[str, Any]) -> memoryview:
    grid = ids.grid
    storms, which = np.unique(footprints.storms, return_inverse=True)
    rows, columns = np.divmod(footprints.cells().astype(np.int32), np.int32(grid.columns))
    coded = pa.DictionaryArray.from_arrays
    table = pa.table(
        {
            "storm_id": coded(
                np.repeat(which.astype(np.int32), footprints.lengths), ids.text(storms)
            ),
            "lon": ((grid.lons + 180) % 360 - 180)[columns],
            "lat": grid.lats[rows],
            "gust_max": footprints.gusts,
        }
    )
    return catalogue.encode(table, settings, use_dictionary=["storm_id", "lon", "lat"])


def renamed_tracks(files: tuple[StoredFile, StoredFile]) -> list[str]:
    """The track ids in an old file whose objects have another in its replacement."""
    old, new = (parquet.decode(file, ["object_id", "track_id"]) for file in files)
    now = new["track_id"].take(pc.index_in(old["object_id"], new["object_id"].combine_chunks()))
    return old["track_id"].filter(pc.not_equal(old["track_id"], now)).unique().to_pylist()
