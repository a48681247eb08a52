"""Reading frames from the arrays of NetCDF files, Zarr stores and xarray datasets."""

import threading
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from windthrow.storage.weather.containers import Copies, Kind, SourceFile
from windthrow.storage.weather.series import Window

if TYPE_CHECKING:
    import xarray as xr

Slices = tuple[slice, ...]
# The NetCDF library must never be entered by two threads, even for different files.
NETCDF_LOCK = threading.RLock()
# SciPy says this when it cleans up after a truncated file, which has been reported by then.
warnings.filterwarnings("ignore", "Cannot close a netcdf_file", RuntimeWarning)


class Array(Protocol):
    def read(self, slices: Slices, copies: Copies) -> NDArray[Any]:
        """The values as they are stored."""


@dataclass(frozen=True)
class ArrayFrames:
    """`axes` lists the array's dimensions with rows and columns last.

    Frames are numbered through the dimensions before those, the last of them fastest.
    """

    array: Array
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    def read(self, positions: NDArray[np.int64], window: Window, copies: Copies) -> NDArray[Any]:
        places, slices = self._bounds(positions, window)
        box = self.array.read(slices, copies).transpose(self.axes)
        if not places:
            return box[np.newaxis]
        wanted = np.ravel_multi_index([place - place.min() for place in places], box.shape[:-2])
        frames = box.reshape(-1, *box.shape[-2:])
        return frames if np.array_equal(wanted, np.arange(len(frames))) else frames[wanted]

    def only(self, positions: NDArray[np.int64]) -> ArrayFrames:
        if not isinstance(self.array, MemoryArray):
            return self
        _, slices = self._bounds(positions, (slice(0, None), slice(0, None)))
        origin = tuple(part.start for part in slices)
        return replace(self, array=MemoryArray(self.array.variable[slices], origin))

    def _bounds(self, positions: NDArray[np.int64], window: Window) -> tuple[Any, Slices]:
        leading = [self.shape[axis] for axis in self.axes[:-2]]
        places = np.unravel_index(positions, leading) if leading else ()
        parts = [*(slice(int(place.min()), int(place.max()) + 1) for place in places), *window]
        return places, tuple(parts[self.axes.index(axis)] for axis in range(len(self.shape)))


@dataclass(frozen=True)
class MemoryArray:
    """A variable, or the part of one that starts at `origin`. It may be lazy."""

    variable: "xr.Variable"
    origin: tuple[int, ...]

    def read(self, slices: Slices, copies: Copies) -> NDArray[Any]:
        pairs = zip(slices, self.origin, strict=True)
        part = self.variable[tuple(slice(s.start - first, s.stop - first) for s, first in pairs)]
        if part.chunks is not None:
            return np.asarray(part.data.compute(scheduler="synchronous"))
        with NETCDF_LOCK:
            return part.to_numpy()


@dataclass(frozen=True)
class NetcdfArray:
    file: SourceFile
    kind: Kind
    name: str

    def read(self, slices: Slices, copies: Copies) -> NDArray[Any]:
        if self.kind == "netcdf3":
            from scipy.io import netcdf_file

            # Unlike the NetCDF library, SciPy never reads zeros past the end of a truncated file.
            with netcdf_file(copies.path(self.file), mmap=True) as classic:
                return classic.variables[self.name].data[slices].copy()
        if self.kind == "hdf5":
            from windthrow.storage.weather import hdf5

            if (values := hdf5.read(self.file, self.name, slices, copies)) is not None:
                return values
        import netCDF4

        with NETCDF_LOCK, netCDF4.Dataset(copies.path(self.file)) as dataset:
            dataset.set_auto_maskandscale(False)
            return dataset[self.name][slices]
