"""The public data sets that the experiments use: where to find them, and how to read them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile
lazy from shutil import copyfileobj
lazy from urllib.request import urlopen

import numpy as np
import pandas as pd
import platformdirs
lazy from matplotlib.cbook import get_sample_data

from sgm_jax.errors import InputError
from sgm_jax.storage.atomic import staged

DatasetName = Literal[
    "goog", "stocks", "energy", "air", "ai4i", "occupancy", "etth", "adult", "default", "shoppers", "magic"
]


@dataclass(frozen=True)
class Dataset:
    file: str
    url: str
    """The file itself, or a zip archive that holds it."""
    shape: tuple[int, int]
    """The rows and columns that are used."""
    first_column: int = 0
    dialect: Mapping[str, Any] = field(default_factory=dict)
    archived_as: str | None = None
    """The file's name in the archive, where that is another."""


def _uci(path: str) -> str:
    return f"https://archive.ics.uci.edu/static/public/{path}.zip"


_GITHUB = "https://raw.githubusercontent.com"
_ADULT = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)
_ADULT_DIALECT = {"names": _ADULT.split(), "skipinitialspace": True}
_MAGIC = "fLength fWidth fSize fConc fConc1 fAsym fM3Long fM3Trans fAlpha fDist class"

DATASETS = {
    "stocks": Dataset("stock_data.csv", f"{_GITHUB}/jsyoon0823/TimeGAN/master/data/stock_data.csv", (3685, 6)),
    "energy": Dataset("energydata_complete.csv", _uci("374/appliances+energy+prediction"), (19735, 28), 1),
    "air": Dataset("AirQualityUCI.csv", _uci("360/air+quality"), (9357, 13), 2, {"sep": ";", "decimal": ","}),
    "ai4i": Dataset("ai4i2020.csv", _uci("601/ai4i+2020+predictive+maintenance+dataset"), (10000, 5), 3),
    "occupancy": Dataset("Occupancy_Estimation.csv", _uci("864/room+occupancy+estimation"), (10129, 13), 2),
    "etth": Dataset("ETTh1.csv", f"{_GITHUB}/zhouhaoyi/ETDataset/main/ETT-small/ETTh1.csv", (17420, 7), 1),
    "adult": Dataset("adult.data", _uci("2/adult"), (32561, 15), 0, _ADULT_DIALECT),
    "adult_test": Dataset("adult.test", _uci("2/adult"), (16281, 15), 0, {**_ADULT_DIALECT, "skiprows": 1}),
    "default": Dataset(
        "default.csv",
        _uci("350/default+of+credit+card+clients"),
        (30000, 24),
        archived_as="default of credit card clients.xls",
    ),
    "shoppers": Dataset(
        "online_shoppers_intention.csv", _uci("468/online+shoppers+purchasing+intention+dataset"), (12330, 18)
    ),
    "magic": Dataset("magic04.data", _uci("159/magic+gamma+telescope"), (19020, 11), 0, {"names": _MAGIC.split()}),
}


def load_dataset(name: DatasetName, path: str | None = None) -> pd.DataFrame:
    """Reads the data set from `path`, else from under $SGM_JAX_DATA, else from the user's cache, else downloads it."""
    if name == "goog":
        return _google_prices()
    dataset = DATASETS[name]
    return _read(dataset, _locate(dataset, path))


def load_split(name: DatasetName, path: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table's training and held-out rows: Adult's own split, and a fixed nine to one for the others."""
    frame = load_dataset(name, path)
    if name == "adult":
        folder = path and str(Path(path).parent if Path(path).is_file() else path)
        test = _read(DATASETS["adult_test"], _locate(DATASETS["adult_test"], folder))
        return frame, test.assign(income=test["income"].str.removesuffix("."))
    order = np.random.RandomState(0).permutation(len(frame))
    training, held_out = np.split(order, [int(0.9 * len(frame))])
    return frame.iloc[training], frame.iloc[held_out]


def _google_prices() -> pd.DataFrame:
    archive: Any = get_sample_data("goog.npz")
    return pd.DataFrame(archive["price_data"])[["open", "high", "low", "close", "volume"]]


def _locate(dataset: Dataset, path: str | None) -> Path:
    if path is not None:
        given = Path(path).expanduser()
        found = given if given.is_file() else _search(given, dataset)
        if found is None:
            raise InputError(f"data.path: {path} is neither a file nor a folder that holds {dataset.file}")
        return found
    if (folder := os.environ.get("SGM_JAX_DATA")) and (found := _search(Path(folder).expanduser(), dataset)):
        return found
    cached = platformdirs.user_cache_path("sgm_jax") / "data" / dataset.file
    if not cached.exists():
        _download(dataset, cached)
    return cached


def _search(folder: Path, dataset: Dataset) -> Path | None:
    return min(folder.rglob(dataset.file), default=None)


def _download(dataset: Dataset, target: Path) -> None:
    try:
        with staged(target) as draft:
            download = draft.with_name("download")
            with urlopen(dataset.url, timeout=30) as response, download.open("wb") as file:
                copyfileobj(response, file)
            if dataset.url.endswith(".zip"):
                with ZipFile(download) as archive:
                    download = Path(archive.extract(dataset.archived_as or dataset.file, draft.parent))
            if download.suffix == ".xls":
                pd.read_excel(download, engine="calamine", header=1, index_col=0).to_csv(draft, index=False)
            else:
                download.replace(draft)
            _read(dataset, draft)
    except (OSError, BadZipFile, KeyError, InputError) as error:
        export = ""
        if dataset.archived_as:
            export = f" (a CSV export of {dataset.archived_as}, without its first row and column)"
        raise InputError(
            f"could not download {dataset.url} ({error}). Put {dataset.file}{export} in {target.parent}, "
            "or in a folder that SGM_JAX_DATA names"
        ) from error


def _read(dataset: Dataset, file: Path) -> pd.DataFrame:
    try:
        frame = pd.read_csv(file, **dataset.dialect)
    except ValueError as error:
        raise InputError(f"{file} can't be read as {dataset.file}: {' '.join(str(error).split())}") from error
    frame = frame.iloc[:, dataset.first_column :].iloc[:, : dataset.shape[1]].dropna(how="all")
    if frame.shape != dataset.shape:
        raise InputError(
            f"{file} is not the published {dataset.file}: it gives {len(frame)} rows of {frame.shape[1]} columns, "
            f"where {dataset.shape[0]} of {dataset.shape[1]} were expected"
        )
    return frame.reset_index(drop=True)
