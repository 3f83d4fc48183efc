"""Texts, whose features are TF-IDF and whose coordinates are its latent semantic analysis (LSA)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.text import pluralize
from nearkin._util.threads import ProcessLock, one_blas_thread
from nearkin.data import Array, Floats, Ints, Singles
from nearkin.tables.contents.base import BLOCK, SKETCH_WIDTH, Contents, Vectorizer
from nearkin.tables.contents.words import HASHED_TERMS, count_terms, term_hashes

if TYPE_CHECKING:
    from nearkin.search.rows import Sparse

# The axes of LSA, and the commonest terms that they are made of. On reviews and on definitions,
# the neighbours that they gave shared more words than those of a random projection 4 times as wide.
AXES, AXIS_TERMS, POWER_ITERATIONS = 96, 8192, 3
# A sketch of this length beside the axes keeps apart the texts that differ only in rare terms.
SKETCH_LENGTH = 0.25
_COUNTING = ProcessLock()


@dataclass(frozen=True, eq=False)
class TfIdf(Vectorizer):
    """A feature is one of the `terms`, which are ascending hashes. `idf` has the inverse document
    frequency of each, and then that of any other term, which only adds to a text's length.
    """

    about = "each text placed by its words and letters"

    terms: Array
    idf: Singles

    @classmethod
    def fit(cls, contents: Texts, at: Ints, most: int) -> Self:
        terms, texts = np.unique(contents.counts(at).indices, return_counts=True)
        kept = np.sort(np.argsort(-texts, kind="stable")[:most])
        idf = 1 + np.log((1 + len(at)) / (1 + np.append(texts[kept], 1)))
        weights, bias = np.empty((len(kept), 0), np.float32), np.empty(0, np.float32)
        return cls(weights, bias, terms[kept].astype(np.int32), idf.astype(np.float32))

    @classmethod
    def for_coordinates(cls, contents: Texts, at: Ints) -> Self:
        """The axes come from randomized subspace iteration."""
        fitted = cls.fit(contents, at[:BLOCK], AXIS_TERMS)
        features = fitted.features(contents, at[:BLOCK]).astype(np.float64)
        axes = np.random.default_rng(0).normal(size=(len(fitted.terms), AXES))
        with one_blas_thread():
            for _ in range(POWER_ITERATIONS):
                axes = features.T @ np.linalg.qr(features @ axes)[0]
            axes, sizes, _ = np.linalg.svd(axes, full_matrices=False)
        axes = np.pad(axes * (sizes > 1e-6), [(0, 0), (0, AXES - len(sizes))])
        return fitted.with_outputs(axes, np.zeros(AXES))

    def _places(self, hashes: Array) -> Ints:
        """The position of each term, or `len(terms)` if it is none of them."""
        places = np.searchsorted(self.terms, hashes)
        return np.where(np.append(self.terms, -1)[places] == hashes, places, len(self.terms))

    def features(self, contents: Texts, at: Ints) -> Sparse:
        counts = contents.counts(at)
        places, text = self._places(counts.indices), _row_of_each_cell(counts)
        values = counts.data * self.idf[places]
        values /= np.sqrt(np.bincount(text, values * values)).astype(np.float32)[text]
        known = places < len(self.terms)
        starts = np.append(0, np.cumsum(known))[counts.indptr]
        return type(counts)((values[known], places[known], starts), (len(at), len(self.terms)))

    def coordinates(self, contents: Texts, at: Ints) -> Floats:
        along = _unit(self.outputs(contents, at).astype(np.float64))
        return np.hstack([along, SKETCH_LENGTH * contents.sketch(at)])

    def rarity(self, words: list[str]) -> list[float]:
        return self.idf[self._places(term_hashes(words))].tolist() if words else []

    def forget(self, contents: Texts) -> Self:
        left = np.isin(self.terms, contents.counts(np.arange(len(contents.cells))).indices)
        idf = self.idf[np.append(left, True)]
        return replace(self, weights=self.weights[left], terms=self.terms[left], idf=idf)

    def validate(self, contents: Texts) -> None:
        super().validate(contents)
        require(contents.values.dtype == object)
        require_shape(np.int32, (len(self.weights),), self.terms)
        require_shape(np.float32, (len(self.weights) + 1,), self.idf)


class Texts(Contents):
    """`values` holds Python strings."""

    vectorizer = TfIdf

    @property
    def width(self) -> int:
        return AXES + SKETCH_WIDTH

    def counts(self, at: Ints) -> Sparse:
        """1 plus the log of each term's count, by its hash. Each text is cut into terms once."""
        with _COUNTING.get():
            counts = self._counts
        return counts[at]

    @cached_property
    def _counts(self) -> Sparse:
        from scipy.sparse import csr_array, vstack

        parts = [csr_array((0, HASHED_TERMS), dtype=np.float32)]
        for start in range(0, len(self.values), 8 * BLOCK):
            parts.append(count_terms(self.values[start : start + 8 * BLOCK].tolist()))
        counts = csr_array(vstack(parts, format="csr"))
        logs = 1 + np.log(np.arange(1, int(counts.data.max(initial=1)) + 1))
        counts.data = logs.astype(np.float32)[counts.data.astype(np.int64) - 1]
        return counts

    def spread(self, at: Ints) -> float:
        return 2**0.5

    def sketch(self, at: Ints) -> Floats:
        """A count sketch: each term adds to, or takes from, the coordinate that its hash picks."""
        counts = self.counts(at)
        signs = (counts.indices // SKETCH_WIDTH & 1) * 2.0 - 1
        places = _row_of_each_cell(counts) * SKETCH_WIDTH + counts.indices % SKETCH_WIDTH
        sums = np.bincount(places, counts.data * signs, len(at) * SKETCH_WIDTH)
        return _unit(sums.reshape(-1, SKETCH_WIDTH))

    def describe(self) -> str:
        length = np.median([len(text) for text in self.values[:BLOCK]] or [0])
        return f"about {pluralize(round(length), 'character')} each"


def _row_of_each_cell(rows: Sparse) -> Ints:
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def _unit(rows: Array) -> Floats:
    lengths = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    return np.asarray(rows / np.where(lengths > 0, lengths, 1.0))
