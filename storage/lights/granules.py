"""One night-light file of any product: what it holds, and its layers on the store's grid."""

from dataclasses import dataclass
from typing import Any, TypeGuard

from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.lights.mosaic import Placement
from windthrow.storage.lights import black_marble, geotiffs
from windthrow.storage.lights.geotiffs import File
from windthrow.storage.lights.names import SUFFIXES, Name
from windthrow.storage.lights.store import BIT_LAYERS
from windthrow.storage.location import Location
from windthrow.storage.publishing import key_of


@dataclass(frozen=True, kw_only=True)
class Granule:
    """`layers` maps each stored layer to the file's band. `stamp` changes when the file does."""

    file: File
    name: Name
    grid: Grid
    layers: dict[str, str]
    stamp: str

    @classmethod
    def inspect(cls, named: tuple[File, Name], band: str | None = None) -> Granule:
        file, name = named
        if is_hdf5(file):
            grid, layers = black_marble.inspect(file, name.scene, band)
        else:
            grid, layers = geotiffs.inspect(file, name, band)
        stamp = key_of(file.name, file.stamp())[:16]
        return cls(file=file, name=name, grid=grid, layers=layers, stamp=stamp)

    def read(self, placement: Placement) -> dict[str, NDArray[Any]]:
        """Only the part that the store covers, as arrays that fit `placement.target`."""
        if is_hdf5(self.file):
            layers = black_marble.read(self.file, self.layers, placement.source)
        else:
            layers = geotiffs.read(self.file, self.name, self.layers, placement.source)
        return {
            layer: placement.average(values)
            if values.dtype.kind == "f"
            else placement.worst(values, bits=layer in BIT_LAYERS)
            for layer, values in layers.items()
        }


def is_hdf5(file: File) -> TypeGuard[Location]:
    return file.name.lower().endswith(SUFFIXES[2:])
