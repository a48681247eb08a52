"""Commands: grid, attributes and stations."""

from typing import Annotated, Any, cast

from typer import Argument, Option

from windthrow.engine.errors import InputError
from windthrow.pipelines.cli import options
from windthrow.pipelines.cli.app import app


def _one(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def _many(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} Repeat for more.")


@app.command()
def grid(
    cell_km: Annotated[str, _one("SIZE", "A cell's side, or width x height, as in 3.66x2.44.")],
    to: Annotated[str, _one("FILE", "The .parquet, .geojson or .gpkg file to write.")],
    bbox: Annotated[
        tuple[float, float, float, float] | None, _one("W S E N", "The box to cover, in degrees.")
    ] = None,
    over: Annotated[str | None, _one("FILE", "Keep the cells that overlap these areas.")] = None,
) -> None:
    """Make a regular grid to use as areas, with the id column `area`."""
    from windthrow.pipelines.places.grid_stage import grid

    try:
        sizes = [float(size) for size in cell_km.lower().split("x")]
    except ValueError:
        raise InputError(f"--cell-km is '{cell_km}'. Write it like 5 or 3.66x2.44.") from None
    grid(sizes, bbox=bbox, over=over, to=to)


@app.command()
def attributes(
    areas: options.Areas,
    id: options.AreaId,
    to: options.ToFolder,
    acs: Annotated[list[str] | None, _many("FILE", "A Census API reply or ACS export.")] = None,
    acs_year: Annotated[
        int | None, _one("YEAR", "Fetch this five-year ACS, with the key in CENSUS_API_KEY.")
    ] = None,
    acs_url: Annotated[str | None, _one("URL", "Another root for the Census API.")] = None,
    svi: Annotated[str | None, _one("FILE", "The CDC's Social Vulnerability Index.")] = None,
    table: Annotated[list[str] | None, _many("FILE", "Any table with a row an area.")] = None,
    table_id: Annotated[str | None, _one("COLUMN", "The id column of those tables.")] = None,
    column: Annotated[list[str] | None, _many("NAME", "A column to take from a table.")] = None,
    canopy: Annotated[str | None, _one("FILE", "A raster of tree cover in percent.")] = None,
    land_cover: Annotated[str | None, _one("FILE", "A raster of land-cover classes.")] = None,
    tree_class: Annotated[list[int] | None, _many("N", "A land-cover class of trees.")] = None,
    population: Annotated[str | None, _one("FILE", "A raster of people per cell.")] = None,
    raster: Annotated[list[str] | None, _many("NAME=FILE", "Any raster to average.")] = None,
    customers: Annotated[
        str | None, _one("NAME", "The attribute that stands for customers, such as households.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Gather census figures, tree cover and other attributes of areas."""
    from windthrow.pipelines.places.attribute_stage import Request, publish
    from windthrow.pipelines.places.section import AreasSection

    request = Request(
        acs=acs or (),
        acs_year=acs_year,
        acs_url=acs_url,
        svi=svi,
        tables=table or (),
        table_id=table_id,
        columns=column or (),
        canopy=canopy,
        land_cover=land_cover,
        tree_classes=tree_class or (),
        population=population,
        rasters=options.pairs(raster, "--raster", "ndvi=ndvi.tif"),
        customers=customers,
    )
    places = AreasSection(file=areas, id=id).read()
    publish(request, places, to, workers=workers, scheduler=scheduler)


@app.command()
def stations(
    areas: options.Areas,
    id: options.AreaId,
    to: options.ToFolder,
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="Open-Meteo, ASOS, lightning tiles or plain tables."),
    ] = None,
    sites: Annotated[str | None, _one("FILE", "A table of each site's lon and lat.")] = None,
    site_id: Annotated[str | None, _one("COLUMN", "The column that names the site.")] = None,
    units: Annotated[list[str] | None, _many("COLUMN=UNIT", "A plain table's units.")] = None,
    timezone: Annotated[str | None, _one("ZONE", "The zone of times without an offset.")] = None,
    date_order: Annotated[str | None, _one("dmy|mdy", "How to read dates like 01/02/2024.")] = None,
    max_distance_km: Annotated[float, _one("KM", "How far an area looks for a site.")] = 50.0,
    open_meteo: Annotated[
        bool, Option("--open-meteo", help="Fetch ERA5 from Open-Meteo, from --start to --end.")
    ] = False,
    open_meteo_url: Annotated[str | None, _one("URL", "Another archive endpoint.")] = None,
    start: options.Start = None,
    end: options.End = None,
    workers: options.Workers = None,
    scheduler: options.SchedulerAddress = None,
) -> None:
    """Turn weather at points into a table by area and hour."""
    from windthrow.engine.times import Period
    from windthrow.pipelines.places.section import AreasSection
    from windthrow.pipelines.stations.stage import Request, publish

    request = Request(
        files=files or (),
        sites=sites,
        site_id=site_id,
        units=options.pairs(units, "--units", "gust=mph"),
        timezone=timezone,
        date_order=cast(Any, date_order),
        max_distance_km=max_distance_km,
        open_meteo=open_meteo,
        open_meteo_url=open_meteo_url,
        period=Period.of(start, end),
    )
    places = AreasSection(file=areas, id=id).read()
    publish(request, places, to, workers=workers, scheduler=scheduler)
