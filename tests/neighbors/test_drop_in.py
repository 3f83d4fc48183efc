import inspect
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from nearkin import neighbors as ours
from nearkin.neighbors import backend

ESTIMATORS = [name for name in ours.__all__ if name[0].isupper()]
X, y = make_blobs([150, 60, 20], n_features=4, cluster_std=2, random_state=0)
Q = X[::9] + 0.01


def on_both(run):
    return run(ours), run(theirs)


def assert_same_graph(one, other):
    assert (type(one), one.shape) == (type(other), other.shape)
    one, other = one.sorted_indices(), other.sorted_indices()
    np.testing.assert_array_equal(one.indptr, other.indptr)
    np.testing.assert_array_equal(one.indices, other.indices)
    np.testing.assert_allclose(one.data, other.data, atol=1e-6)  # Theirs is a matrix product's.


@pytest.mark.parametrize("name", ours.__all__)
def test_parameters_and_defaults_are_scikit_learns(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(one.name, one.kind, one.default) for one in found]

    assert parameters(ours) == parameters(theirs)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator_passes(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert len(results) > 30
    assert [one["check_name"] for one in results if one["status"] == "failed"] == []


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_attributes_and_answers_are_scikit_learns_and_come_from_our_search(
    name, algorithm, p, monkeypatch
):
    settings = {"algorithm": algorithm, "p": p} | ({"radius": 3} if "Radius" in name else {})
    mine, other = on_both(lambda module: getattr(module, name)(**settings).fit(X, y))
    public = [key for key in vars(other) if not key.startswith("_")]
    np.testing.assert_equal(*([vars(one)[key] for key in public] for one in (mine, other)))
    methods = "predict", "predict_proba", "transform", "kneighbors_graph", "radius_neighbors_graph"
    expected = {method: getattr(other, method)(Q) for method in methods if hasattr(other, method)}
    mine._fit_X = mine._fit_X[:0]  # Now only the index can search the rows.
    monkeypatch.delattr(backend.Backend, "fallback")
    for method, answer in expected.items():
        same = assert_same_graph if sparse.issparse(answer) else np.testing.assert_allclose
        same(getattr(pickle.loads(pickle.dumps(mine)), method)(Q), answer)


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize(
    ("metric", "rows", "radius"),
    [
        ("haversine", X[:, :2] / 12, 0.1),
        ("haversine", X[:, :2], 0.3),  # Not radians, which an index refuses.
        ("jaccard", np.sin(X @ X[:30].T) > 0, 0.51),
        ("cosine", sparse.csr_matrix(np.maximum(X + 3, 0)), 0.02),
        ("euclidean", sparse.csr_array(np.maximum(X + 3, 0)), 2),
        ("euclidean", X * 1e150, 2e150),
        ("canberra", X, 1),
    ],
)
def test_other_metrics_and_inputs_give_scikit_learns_results(metric, rows, radius):
    found = on_both(lambda module: module.NearestNeighbors(metric=metric).fit(rows).kneighbors()[0])
    np.testing.assert_allclose(*found, atol=1e-9)
    assert_same_graph(
        *on_both(lambda module: module.radius_neighbors_graph(rows, radius, metric=metric))
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("queries", ["none", "same", "copy"])
def test_rows_of_zeros_are_at_scikit_learns_cosine_distances(form, queries):
    rows = form(X * (np.arange(len(X)) % 50 != 2)[:, None])
    mine, other = on_both(lambda module: module.NearestNeighbors(metric="cosine").fit(rows))

    def ask(model):
        return {"none": None, "same": model._fit_X, "copy": rows.copy()}[queries]

    distances, found = mine.kneighbors(ask(mine))
    np.testing.assert_allclose(distances, other.kneighbors(ask(other))[0], atol=1e-12)
    expected = {"none": [0, 1, 3, 4, 5], "same": [2, 0, 1, 3, 4], "copy": [0, 1, 2, 3, 4]}
    assert found[2].tolist() == expected[queries]
    for radius in 0.01, 1.2:
        assert_same_graph(
            *(one.radius_neighbors_graph(ask(one), radius, "distance") for one in (mine, other))
        )


def test_a_radius_for_each_query_is_served_by_scikit_learns_tree():
    radii = np.linspace(1, 3, len(Q))
    found = ours.NearestNeighbors().fit(X).radius_neighbors(Q, radii, return_distance=False)
    true = np.linalg.norm(Q[:, None] - X, axis=2) <= radii[:, None]
    assert [sorted(rows) for rows in found] == [np.flatnonzero(row).tolist() for row in true]


def test_of_equidistant_rows_the_first_are_chosen():
    model = ours.NearestNeighbors(n_neighbors=2).fit(np.ones((4, 1)))
    assert model.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_a_second_fit_forgets_the_first():
    model = ours.NearestNeighbors().fit(X)
    model.kneighbors(Q)
    for metric in "manhattan", "canberra":
        expected = theirs.NearestNeighbors(metric=metric).fit(Q).kneighbors(X)
        np.testing.assert_allclose(model.set_params(metric=metric).fit(Q).kneighbors(X), expected)


@pytest.mark.parametrize(
    ("metric", "parameters", "served"),
    [
        ("l1", None, True),
        ("minkowski", {"p": 3, "w": None}, True),
        ("minkowski", {"w": [1, 2]}, False),
        ("precomputed", None, False),
        (max, None, False),
    ],
)
def test_only_metrics_that_an_index_has_are_taken_over(metric, parameters, served):
    assert backend.serves(metric, parameters) == served


@pytest.mark.filterwarnings("ignore:Precomputed sparse input")
def test_dbscan_finds_the_same_clusters_behind_the_transformer():
    graph = ours.RadiusNeighborsTransformer(radius=2.5)
    labels = make_pipeline(graph, DBSCAN(2.5, metric="precomputed")).fit_predict(X)
    np.testing.assert_array_equal(labels, DBSCAN(2.5).fit_predict(X))
    assert len(set(labels)) > 2


def test_tsne_draws_the_same_map_behind_the_transformer():
    def embed(module):
        tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=250, random_state=0)
        return make_pipeline(module.KNeighborsTransformer(n_neighbors=16), tsne).fit_transform(Q)

    np.testing.assert_allclose(*on_both(embed))


def test_isomap_gives_the_same_embedding_behind_the_transformer():
    settings = {"n_neighbors": 70, "eigen_solver": "dense"}
    graph = ours.KNeighborsTransformer(n_neighbors=70)
    chain = make_pipeline(graph, Isomap(metric="precomputed", **settings)).fit(X)
    np.testing.assert_allclose(chain.transform(Q), Isomap(**settings).fit(X).transform(Q))


def test_local_outlier_factor_gives_the_same_scores_behind_the_transformer():
    scorer = theirs.LocalOutlierFactor(metric="precomputed", novelty=True)
    chain = make_pipeline(ours.KNeighborsTransformer(n_neighbors=20), scorer).fit(X)
    expected = theirs.LocalOutlierFactor(novelty=True).fit(X).score_samples(Q)
    np.testing.assert_allclose(chain.score_samples(Q), expected)


def test_smote_makes_the_same_rows_with_our_nearest_neighbors():
    from imblearn.over_sampling import SMOTE

    smote = SMOTE(k_neighbors=ours.NearestNeighbors(n_neighbors=6), random_state=0)
    np.testing.assert_equal(smote.fit_resample(X, y), SMOTE(random_state=0).fit_resample(X, y))
    assert smote.nn_k_._backend._index is not None
