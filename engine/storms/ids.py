"""Ids. An object's follows from its time, kind, threshold and first cell, and from nothing else.

A track or a storm has the id of the object that starts it. Inside the engine an id is a serial
number, which sorts by time, layer and cell.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from windthrow.engine.grid import Grid
from windthrow.engine.storms.settings import Layer
from windthrow.engine.times import TimeAxis

Serials = NDArray[np.int64]


@dataclass(frozen=True)
class Ids:
    grid: Grid
    axis: TimeAxis
    layers: tuple[Layer, ...]

    @property
    def _cells(self) -> int:
        return self.grid.rows * self.grid.columns

    def serials(self, steps: Serials, layers: Serials, cells: Serials) -> Serials:
        return (steps * len(self.layers) + layers) * self._cells + cells

    def steps(self, serials: Serials) -> Serials:
        """Positions on the time axis."""
        return serials // (self._cells * len(self.layers))

    def layer(self, serials: Serials) -> Serials:
        return serials // self._cells % len(self.layers)

    def times(self, serials: Serials) -> pa.Array:
        times = self.axis.times(self.steps(serials)).astype("M8[us]")
        return pa.array(times, pa.timestamp("us", tz="UTC"))

    def text(self, serials: Serials) -> pa.Array:
        """Such as 20111216T0600-wind15-4821, where 4821 counts cells from the north-west."""
        frames, cells = np.divmod(serials, self._cells)
        frames, which = np.unique(frames, return_inverse=True)
        steps, layers = np.divmod(frames, len(self.layers))
        whole_minutes = self.axis.step % 60 == self.axis.offset % 60 == 0
        times = np.datetime_as_string(self.axis.times(steps), "m" if whole_minutes else "s")
        stamps = pc.replace_substring_regex(pa.array(times.tolist(), pa.string()), "[-:]", "")
        names = pa.array([layer.kind + layer.threshold for layer in self.layers]).take(layers)
        heads = pc.binary_join_element_wise(stamps, names, "-")
        return pc.binary_join_element_wise(
            heads.take(which), pa.array(cells).cast(pa.string()), "-"
        )


@dataclass(frozen=True)
class Handover:
    """The tracks and storms of some objects in the last frame of a stretch, in order of serial."""

    objects: Serials
    tracks: Serials
    storms: Serials

    @classmethod
    def empty(cls) -> Handover:
        return cls(*np.empty((3, 0), np.int64))

    def track_of(self, roots: Serials) -> Serials:
        """The tracks of objects in the next stretch, given the far ends that it found for them."""
        return self._look_up(roots, self.tracks)

    def storm_of(self, roots: Serials) -> Serials:
        return self._look_up(roots, self.storms)

    def _look_up(self, roots: Serials, values: Serials) -> Serials:
        if not len(self.objects):
            return roots
        places = np.minimum(np.searchsorted(self.objects, roots), len(self.objects) - 1)
        return np.where(self.objects[places] == roots, values[places], roots)

    def after(self, earlier: Handover) -> Handover:
        """With the far ends that lie in the stretch before replaced by their own ids."""
        return Handover(self.objects, earlier.track_of(self.tracks), earlier.storm_of(self.storms))
