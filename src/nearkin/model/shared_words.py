"""Finds the words that a row's texts share with those of its neighbours."""

from collections import Counter
from functools import cache

from nearkin._util.text import column_title, format_list, printable
from nearkin.data import Floats, Ints, Schema
from nearkin.model.model import Model
from nearkin.tables.contents.texts import TfIdf
from nearkin.tables.contents.words import shared_words, vocabulary, words
from nearkin.tables.transformer import TableTransformer

# The words that are listed for a neighbour, and named in a reason.
LISTED_WORDS, NAMED_WORDS = 6, 4


class SharedWords:
    """`schema` is that of the new rows."""

    def __init__(self, model: Model, schema: Schema) -> None:
        table, self.schema, self.rows = model.transformer.base, schema, model.training.rows
        vectorizers = table.embeddings.vectorizers if isinstance(table, TableTransformer) else {}
        self.texts = {j: one for j, one in vectorizers.items() if isinstance(one, TfIdf)}
        columns = model.schema.columns
        self.vocabulary = cache(lambda j, cell: vocabulary(str(columns[j].value(cell))))

    def find(self, rows: Floats, neighbours: Ints, shares: Floats) -> tuple[list[list[str]], str]:
        """The rarest words that each neighbour shares with one row, and a sentence on them."""
        if not self.texts:
            return [[] for _ in neighbours], ""
        each: list[dict[str, float]] = [{} for _ in neighbours]
        sentences = []
        for j, vectorizer in self.texts.items():
            column, totals = self.schema.columns[j], Counter[str]()
            own = words(str(column.value(rows[0, j]) or ""))
            shared = [
                shared_words(own, self.vocabulary(j, cell)) if cell == cell else []
                for cell in self.rows[neighbours, j].tolist()
            ]
            distinct = sorted({word for some in shared for word in some})
            rarity = dict(zip(distinct, vectorizer.rarity(distinct), strict=True))
            for found, some, share in zip(each, shared, shares.tolist(), strict=False):
                found |= {word: rarity[word] for word in some}
                totals.update({word: share * rarity[word] ** 2 for word in some})
            if named := _largest({word: round(n, 9) for word, n in totals.items()}, NAMED_WORDS):
                name = printable(column_title(column.name))
                sentences.append(f"{name} shares {format_list(named)} with its neighbours.")
        return [_largest(found, LISTED_WORDS) for found in each], " ".join(sentences)


def _largest(amounts: dict[str, float], most: int) -> list[str]:
    return sorted(amounts, key=lambda word: (-amounts[word], word))[:most]
