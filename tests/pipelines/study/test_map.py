import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg

from windthrow.pipelines.figures.outage_map import outage_map
from windthrow.storage.areas import read_areas


@pytest.mark.parametrize("west", [10, 178])
def test_unknown_zero_and_many_look_different(west):
    shapes = [shapely.box(west + n, 0, west + n + 1, 1) for n in range(3)]
    shapes.append(shapely.LineString([(west, 1.2), (west + 1, 1.2)]))
    areas = read_areas(gpd.GeoDataFrame({"area": list("abcd")}, geometry=shapes, crs=4326))
    values = pd.DataFrame({"area": list("bcd"), "event": r"$\x$", "expected": [0, 900, 900]})
    figure = outage_map(areas, values, {"expected": "Predicted"}, title=r"$\x$")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)
    spots = [(west + 0.5, 0.5), (west + 1.5, 0.5), (west + 2.5, 0.5), (west + 0.5, 1.2)]
    places = figure.axes[0].transData.transform(spots).astype(int)
    unknown, zero, many, line = (pixels[y, x] for x, y in places)
    assert unknown[2] > unknown[0]
    assert zero[0] > zero[2] + 30
    assert zero[1] > 240
    assert many[1] < 40
    assert line[1] < 80
    assert figure.axes[0].get_title().endswith("Predicted: 1,800")
