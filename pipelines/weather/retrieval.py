"""Ingesting through the Climate Data Store: a month a request, a few of them queued at once.

A request's id and its download wait in the store's own folder, where workers can read them and
a rerun finds them, until they are ingested.
"""

from dataclasses import replace

from windthrow.engine.errors import InputError
from windthrow.pipelines.runtime import summary
from windthrow.pipelines.runtime.compute import Compute
from windthrow.pipelines.runtime.damage import find_damage
from windthrow.pipelines.weather.inputs import Input
from windthrow.pipelines.weather.publishing import update
from windthrow.pipelines.weather.report import STAGE
from windthrow.storage.cube import Cube, CubeWriter
from windthrow.storage.location import Location
from windthrow.storage.publishing import Folder
from windthrow.storage.weather import cds
from windthrow.storage.weather.series import Selection, UnreadableError
from windthrow.storage.weather.store import WEATHER, find_store

_QUEUED = 4


def ingest_from_cds(
    store: Location, selection: Selection, compute: Compute, *, replacing: bool, verify: bool
) -> Cube:
    stored = find_store(store)
    damaged = find_damage(stored.output if stored else None, compute, verify=verify)
    needs = cds.Needs(stored, selection, damaged, everything=replacing)
    if stored and not needs.grid.matches(stored.layout.grid):
        raise InputError(
            f"The CDS would give a different grid ({needs.grid}) from {stored} "
            f"({stored.layout.grid}). Give the same bbox as before, or use another store."
        )
    # A damaged block may reach into two months, and only both together restore it.
    repairs = [request for request in needs.requests() if request.repairs]
    groups = [repairs] if repairs else []
    groups += [[request] for request in needs.requests() if not request.repairs]
    if not groups and stored:
        summary.count(STAGE, "blocks up to date", len(stored.blocks(selection.period)))
        return stored
    queue = cds.Queue(Folder(store, WEATHER).control / "downloads")
    for n, group in enumerate(groups):
        with CubeWriter(store, WEATHER):  # Keeps a second writer from the same downloads.
            for request in (request for some in groups[n : n + _QUEUED] for request in some):
                queue.submit(request)
            files = [Input(queue.fetch(request)) for request in group]
        summary.count(STAGE, "CDS requests", len(group))
        try:
            cube = update(
                files, store, replace(selection, fields=None), compute, replacing=replacing
            )
        except UnreadableError:
            queue.forget(group)
            raise
        queue.forget(group)
    return cube
