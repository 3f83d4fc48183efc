"""Prediction on a Dask cluster, for many queries or for more training rows than a machine holds."""

from importlib.util import find_spec

from nearkin.errors import missing_extra

if find_spec("distributed") is None:
    raise missing_extra("Working on a cluster", "dask")

from nearkin.cluster.sharded import Sharded
from nearkin.cluster.sharding import fit_sharded
from nearkin.cluster.spread import Spread

__all__ = ["Sharded", "Spread", "fit_sharded"]
