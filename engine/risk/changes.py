"""What-if changes to the areas' attributes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from windthrow.engine.errors import InputError

TODAY = "today"
_CHANGE = re.compile(r"\s*(.+?)\s*([*=+-])\s*(-?(?:\d+\.?\d*|\.\d+))\s*")


@dataclass(frozen=True)
class Scenario:
    """Each change is an attribute, one of `*`, `+`, `-` and `=`, and a number."""

    name: str = TODAY
    changes: tuple[tuple[str, str, float], ...] = ()

    @classmethod
    def parse(cls, text: str, attributes: Collection[str]) -> Self:
        """From text such as "canopy*0.8" or "canopy-10, poles=0"."""
        changes, spelt = [], {name.casefold(): name for name in attributes}
        for part in text.split(","):
            if (match := _CHANGE.fullmatch(part)) is None:
                raise InputError(
                    f"The what-if '{text}' is no change. Write it like canopy*0.8, canopy-10 "
                    "or canopy=20, with a point for decimals and commas between changes."
                )
            if match[1].casefold() not in spelt:
                raise InputError(
                    f"The model does not use an attribute '{match[1]}', so changing it would show "
                    f"nothing. It uses: {', '.join(attributes) or 'none'}."
                )
            changes.append((spelt[match[1].casefold()], match[2], float(match[3])))
        return cls(text.strip(), tuple(changes))

    def apply(self, static: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The changed attributes. One that no area has below 0 stays at 0 or more."""
        changed: dict[str, NDArray[Any]] = {}
        for name, sign, number in self.changes:
            old = changed.get(name, static[name])
            results = {"*": old * number, "+": old + number, "-": old - number}
            new = results.get(sign, np.full(len(old), number))
            changed[name] = new if (static[name] < 0).any() else np.maximum(new, 0)
        return changed
