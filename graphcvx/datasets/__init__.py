"""Small real data sets, bundled with their credit."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

__all__ = ["Dataset", "fmri", "us_temperatures"]

_FILES = Path(__file__).parent / "files"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Signals on named nodes.

    Attributes
    ----------
    signals : DataFrame
        One observation per row and one node per column.
    node_info : DataFrame
        What is known about each node.
    credit : str
        The source, to be cited, and its terms.
    coordinates : DataFrame or None
        Each node's longitude and latitude.
    nuisance : DataFrame or None
        Series that were recorded with the signals, but are not nodes.
    """

    signals: Any
    node_info: Any
    credit: str
    coordinates: Any = None
    nuisance: Any = None

    def __repr__(self) -> str:
        m, n = self.signals.shape
        return f"<Dataset: {m} observations of {n} nodes. {self.credit.splitlines()[0]}>"


def us_temperatures() -> Dataset:
    """Daily mean temperatures in Celsius at 144 US weather stations in 2025, with 44 gaps."""
    import pandas as pd

    folder = _FILES / "us_temperatures"
    signals = pd.read_csv(folder / "temperature.csv", index_col="date", parse_dates=True).copy()
    stations = pd.read_csv(folder / "stations.csv", index_col="station")
    return Dataset(signals, stations, _credit(folder), stations[["longitude", "latitude"]])


def fmri() -> Dataset:
    """250 fMRI readings of 28 brain regions; regions k and k + 14 are a left and right pair."""
    import pandas as pd

    folder = _FILES / "fmri"
    signals = pd.read_csv(folder / "timeseries.csv")
    left, right = list(signals.columns[:14]), list(signals.columns[14:])
    info = {"hemisphere": ["left"] * 14 + ["right"] * 14, "counterpart": right + left}
    nuisance = pd.read_csv(folder / "nuisance.csv")
    return Dataset(signals, pd.DataFrame(info, signals.columns), _credit(folder), nuisance=nuisance)


def _credit(folder: Path) -> str:
    return (folder / "NOTICE.txt").read_text(encoding="utf-8")
