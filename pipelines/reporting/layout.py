"""The sections of a report, in order. One with nothing to show is left out."""

from collections.abc import Iterable, Sequence

import shapely

from windthrow.pipelines.reporting import (
    aftermath_sections,
    outage_sections,
    record_sections,
    words,
)
from windthrow.pipelines.reporting.atlas import Atlas
from windthrow.pipelines.reporting.contents import Contents
from windthrow.pipelines.reporting.page import Block, Page, Section
from windthrow.pipelines.reporting.risk_section import risk_blocks
from windthrow.storage.catalogue import Catalogue
from windthrow.storage.forecasts import Risk


def study_page(contents: Contents, events: Sequence[str]) -> Page:
    atlas = _atlas(contents)
    risk = Risk.open(contents.folder / "risk") if "risk" in contents.outputs else None
    parts: list[tuple[str, str, Iterable[Block]]] = [
        ("overview", "Overview", outage_sections.overview(contents)),
        ("map", "Map", outage_sections.event_maps(contents, atlas, events)),
        ("skill", "Skill", outage_sections.skill(contents)),
        ("drivers", "Drivers", outage_sections.drivers(contents)),
        ("lights", "Night lights", aftermath_sections.night_lights(contents, atlas)),
        ("duration", "Duration", aftermath_sections.duration(contents, atlas)),
        ("risk", "Risk", risk_blocks(risk, atlas) if risk else ()),
        ("gaps", "Data gaps", record_sections.gaps(contents)),
        ("settings", "Settings and provenance", record_sections.provenance(contents)),
    ]
    sections = [Section(anchor, title, list(blocks)) for anchor, title, blocks in parts]
    subtitle = ""
    if "table" in contents.outputs and "start" in (listed := contents.events):
        known = listed.dropna(subset="start")
        if len(known):
            first, last = words.day(known["start"].min()), words.day(known["end"].max())
            subtitle = f"Events from {first} to {last}"
    return Page(contents.study.title or "Storm study", subtitle, sections, atlas.shapes)


def risk_page(risk: Risk) -> Page:
    card = risk.card
    atlas = Atlas(risk.table("areas").drop_duplicates("area"))
    section = Section("risk", "Risk", list(risk_blocks(risk, atlas)))
    subtitle = f"Weather from {words.day(card['start'])} to {words.day(card['end'])}"
    return Page(card["title"] or "Outage risk", subtitle, [section], atlas.shapes)


def _atlas(contents: Contents) -> Atlas:
    if contents.areas is not None:
        return Atlas(contents.areas.frame)
    storms = contents.outputs.get("storms")
    return Atlas(None, shapely.box(*Catalogue(storms).grid.bounds if storms else (0, 0, 1, 1)))
