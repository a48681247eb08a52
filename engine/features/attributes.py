"""Columns of numbers that say nothing of an area's risk, or that give its outages away."""

import re

import numpy as np
from numpy.typing import NDArray

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CODE = re.compile(
    r"fips|geo_?id|^(?:state|county|place|cousub|cbsa|csa|metdiv)(?:fp|ns)$|^(?:tract|blkgrp)ce"
    r"|^(?:object|global|feature|area|feeder|circuit|district|region)id|^zcta"
    r"|(?:^|_)(?:[fgou]?id|code|zip|zipcode|postcode)(?:_|$)|_(?:no|nr|num|number|key)$"
    r"|^(?:unnamed|index|name)$|^(?:shape|st)_(?:st_?)?(?:area|le)|^intpt"
)
_DAMAGE = re.compile(r"outage|[sc]ai[df]i|maifi|^cmi$|cust(?:omer)?s?_?(?:out|hours|min|affected)")
# Fewer areas may hold consecutive values by chance.
_NUMBERED_AREAS = 10


def is_code(name: str) -> bool:
    """Whether the name is that of an id, or of what a GIS adds to every layer."""
    return bool(_CODE.search(_plain(name)))


def is_damage(name: str) -> bool:
    """Whether the name is that of a measure of outages, which may include the event's own."""
    return bool(_DAMAGE.search(_plain(name)))


def is_numbering(values: NDArray[np.float64]) -> bool:
    """Whether the values only count the areas off, in any order."""
    return len(values) >= _NUMBERED_AREAS and bool((np.diff(np.sort(values)) == 1).all())


def _plain(name: str) -> str:
    return "_".join(_WORDS.findall(name)).lower()
