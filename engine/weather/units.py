"""The spellings of units in weather files, and conversion to the stored ones."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Conversion:
    """stored = given * times / over + plus. A division keeps 100000 Pa at exactly 1000 hPa."""

    times: float = 1.0
    over: float = 1.0
    plus: float = 0.0

    @property
    def factor(self) -> float:
        return self.times / self.over

    def apply(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Convert in place."""
        if self.times != 1:
            values *= self.times
        if self.over != 1:
            values /= self.over
        if self.plus:
            values += self.plus
        return values


SAME = Conversion()
_SHARE = {"1 0-1 fraction proportion dimensionless": SAME, "% percent": Conversion(over=100)}
_WATER = {
    "mm kg/m2 millimeter millimetre mmofwaterequivalent": SAME,
    "m meter metre mofwaterequivalent mofwater mwe": Conversion(1000),
    "cm": Conversion(10),
    "in inch inches": Conversion(25.4),
}
# For each stored unit, the accepted spellings as `_spelling` reduces them.
_CONVERSIONS = {
    "m/s": {
        "m/s m/sec mps meter/second metre/second": SAME,
        "km/h km/hr kmh kph kilometer/hour kilometre/hour": Conversion(over=3.6),
        "kt kts kn knot knots": Conversion(1852, 3600),
        "mph mi/h mile/hour": Conversion(0.44704),
    },
    "hPa": {
        "hpa mb mbar millibar millibars hectopascal hectopascals": SAME,
        "pa pascal pascals n/m2": Conversion(over=100),
        "kpa": Conversion(10),
    },
    "degC": {
        "degc c celsius degcelsius": SAME,
        "k kelvin degk degkelvin": Conversion(plus=-273.15),
        "degf f fahrenheit degfahrenheit": Conversion(5, 9, -160 / 9),
    },
    "mm": _WATER,
    "kg/m2": _WATER,
    "J/kg": {"j/kg m2/s2": SAME},
    "m": {"m meter metre": SAME, "km": Conversion(1000)},
    "1": _SHARE,
    "m3/m3": _SHARE | {"m3/m3": SAME},
    "m2/m2": {"m2/m2 1": SAME},
}


def conversion(given: str, stored: str) -> Conversion | None:
    """None where `given` is no known unit of the same quantity."""
    spelling = _spelling(given)
    known = _CONVERSIONS[stored].items()
    return next((found for spellings, found in known if spelling in spellings.split()), None)


def same_unit(first: str, second: str) -> bool:
    return _spelling(first) == _spelling(second)


def _spelling(unit: str) -> str:
    """One form for `m s**-1`, `m.s-1`, `ms^-1` and `m per s`."""
    text = re.sub(r"[*^()]", "", unit.lower().strip()).replace(" per ", "/")
    text = re.sub(r"degrees?|°", "deg", text)
    text = re.sub(r"(meter|metre|mile)s", r"\1", text)
    text = re.sub(r"[ .]?(kg|second|sec|hour|hr|[smh])-(\d)$", r"/\1\2", text)
    return re.sub(r"(?<=[a-z])1$|[ _.]", "", text)
