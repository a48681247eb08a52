"""Areas that have been checked and normalised."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from windthrow.storage.publishing import key_of

if TYPE_CHECKING:
    import geopandas as gpd


@dataclass(frozen=True, eq=False)
class Areas:
    """Valid shapes in EPSG:4326, in the file's order, with longitudes from -180 to 180.

    `frame` has the unique text column `area`, the file's other columns, and `geometry`.
    `repaired` counts the shapes that were invalid, and `id_column` is the file's name for `area`.
    """

    frame: "gpd.GeoDataFrame"
    repaired: int = 0
    id_column: str = "area"

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def ids(self) -> NDArray[np.object_]:
        return self.frame["area"].to_numpy(dtype=object)

    @cached_property
    def geometry(self) -> NDArray[np.object_]:
        return np.asarray(self.frame.geometry.array)

    @cached_property
    def digest(self) -> str:
        """Changes with the ids, their order or the shapes, but not with the other columns."""
        return key_of(self.ids, b"".join(shapely.to_wkb(self.geometry)))
