"""A pytest plugin that puts nearkin's nine names in place of scikit-learn's, for its own tests."""

import sys
from importlib import import_module
from types import ModuleType

import pytest
import sklearn.neighbors

import nearkin.neighbors

# The tests that cannot pass, and why. None is a wrong result.
EXCEPTIONS = {
    "test_auto_algorithm": "reads the private `_fit_method`, to see a k-d tree that is never built",
    "test_k_and_radius_neighbors_duplicates": "of two rows at distance 0, it expects the later one",
}

OURS = {name: getattr(nearkin.neighbors, name) for name in nearkin.neighbors.__all__}


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Have a test file import a stand-in for `sklearn.neighbors`, which ours needs unchanged."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    for name in "cluster", "manifold":  # These keep scikit-learn's own search, to compare with.
        import_module(f"sklearn.{name}")
    stand_in = ModuleType("sklearn.neighbors")
    vars(stand_in).update(vars(sklearn.neighbors) | OURS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "sklearn.neighbors", stand_in)
        patch.setattr(sklearn, "neighbors", stand_in)
        report = yield
    names = vars(collector.obj)
    assert names.get("neighbors", stand_in) is stand_in
    assert all(names.get(name, ours) is ours for name, ours in OURS.items())
    return report


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXCEPTIONS.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason))
