import numpy as np
import polars as pl
import pytest
from made_up_tables import people

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def client():
    """Two real worker processes, which a nanny starts again if they die."""
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def table():
    """Rich in ties, with one column of many values, and a last class and town that come late."""
    X, y = people(900)
    X = X.with_columns(
        score=np.random.default_rng(0).lognormal(size=900).round(2)
        * (X["age"] > 40).fill_null(False).to_numpy()
    )
    X[890, "town"], y = "Accra", np.append(y[:-5], ["maybe"] * 5)
    return X, y


@pytest.fixture
def folder_of(tmp_path):
    def write(X, y, files):
        folder = tmp_path / f"in_{files}"
        folder.mkdir()
        frame = X.with_columns(label=pl.Series(y))
        for number, rows in enumerate(np.array_split(np.arange(len(y)), files)):
            frame[rows].write_parquet(folder / f"part-{number}.parquet")
        return folder

    return write
