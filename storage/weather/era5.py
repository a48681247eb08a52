"""What the two ERA5 archives, ARCO-ERA5 and the Climate Data Store, have in common."""

from windthrow.engine.grid import Grid
from windthrow.engine.times import TimeAxis
from windthrow.engine.weather.fields import FIELDS, INSTANT_GUSTS, plain_name

GRID = Grid(lat0=90, lon0=-180, dlat=0.25, dlon=0.25, rows=721, columns=1440)
AXIS = TimeAxis(step=3600)
ARCO_PATH = "gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3"
ARCO_URL = f"https://storage.googleapis.com/{ARCO_PATH}"
DEFAULT_FIELDS = ("gust", "pressure", "precipitation")


def archive_name(field: str) -> str:
    """The variable for a plain or short name. Any other name is taken as the archive's own."""
    if field.lower() in INSTANT_GUSTS:
        return "instantaneous_10m_wind_gust"
    known = FIELDS.get(plain_name(field))
    return (known and known.era5) or field
