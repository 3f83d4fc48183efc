"""Figures of a data set or of a fitted estimator.

Each function returns a Matplotlib `Figure` of its own and leaves pyplot alone. Names are imported
at their first use, so that reading `KINDS` does not cost the import of Matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin.plots.charts import confusion as confusion
    from nearkin.plots.charts import error_by_k as error_by_k
    from nearkin.plots.charts import weights as weights
    from nearkin.plots.files import check_path as check_path
    from nearkin.plots.files import save as save
    from nearkin.plots.galleries import gallery as gallery
    from nearkin.plots.kinds import draw as draw
    from nearkin.plots.kinds import mistakes as mistakes
    from nearkin.plots.points import pairs as pairs
    from nearkin.plots.points import regions as regions
    from nearkin.plots.points import scatter as scatter

KINDS = ("scatter", "pairs", "regions", "k", "confusion", "weights", "mistakes")

_MODULES = {
    "charts": ("confusion", "error_by_k", "weights"),
    "files": ("check_path", "save"),
    "galleries": ("gallery",),
    "kinds": ("draw", "mistakes"),
    "points": ("pairs", "regions", "scatter"),
}
__all__ = ["KINDS"]
__all__ += [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
