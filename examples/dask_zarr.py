"""Smooths a raster in a Zarr store on a Dask cluster. Usage: dask_zarr.py FOLDER"""

import argparse
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client

import faltung.dask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to make heights.zarr and smooth.zarr")
    folder = parser.parse_args().folder
    source, target = folder / "heights.zarr", folder / "smooth.zarr"

    # Give Client a scheduler's address to use many machines.
    with Client(n_workers=2, dashboard_address=None):
        da.random.default_rng(0).random((3072, 3072), np.float32, chunks=1024).to_zarr(source)
        box = np.full((101, 101), 1 / 101**2)
        smooth = faltung.dask.conv2d(da.from_zarr(source), box, padding="same", border="edge")
        smooth.to_zarr(target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
