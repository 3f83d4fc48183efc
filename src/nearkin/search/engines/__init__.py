"""The engines, which shortlist candidates for `rerank`. A new one is listed in ENGINES."""

from nearkin.search.engines.base import Engine
from nearkin.search.engines.brute_force import BruteForce
from nearkin.search.engines.kdtree.engine import KDTree, KDTree64
from nearkin.search.engines.scan.boxed import CellScan
from nearkin.search.engines.scan.engine import Float32Scan, Int8Scan, Int16Scan
from nearkin.search.engines.scan.projected import ProjectedScan

# Trials are made in this order.
ENGINES: dict[str, type[Engine]] = {
    engine.name: engine
    for engine in (
        BruteForce,
        CellScan,
        KDTree,
        KDTree64,
        Int8Scan,
        Int16Scan,
        Float32Scan,
        ProjectedScan,
    )
}
