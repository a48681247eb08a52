"""The baseline for ingest, apart so that running it as a command imports only what it needs."""

from glob import glob

import xarray as xr


def recipe(folder, store, compressor=None):
    """Dask's chunks follow the files', so nothing is decoded twice or rechunked."""
    files = sorted(glob(f"{folder}/*.nc"))
    with xr.open_mfdataset(files, chunks={"latitude": -1, "longitude": -1}) as dataset:
        encoding = {name: {"compressors": [compressor]} for name in dataset if compressor}
        dataset.drop_encoding().to_zarr(store, encoding=encoding, consolidated=False)
