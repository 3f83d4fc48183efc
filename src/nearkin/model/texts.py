"""Sets aside each column of text that nobody asked for, unless it helps on held-out rows."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nearkin._util.progress import progress
from nearkin._util.text import quote
from nearkin.data import Dataset, Schema
from nearkin.errors import Message, Option
from nearkin.learn.distances.base import Problem
from nearkin.learn.select import choose_distance
from nearkin.learn.settings import Options
from nearkin.learn.stacking.select import scores_help
from nearkin.model.fit import TUNING_SAMPLES, unit_weight, winsorized
from nearkin.model.training import Training
from nearkin.tables.kinds import TEXT
from nearkin.tables.kinds.text import OPTIONAL

# The samples from which a column's words are learned for that test.
TRIAL_SAMPLES = 20_000


def optional_texts(schema: Schema) -> list[str]:
    return [c.name for c in schema.columns if c.kind == TEXT and c.notation == OPTIONAL]


def with_helpful_texts(training: Training, options: Options, threads: int | None) -> Training:
    """The rows less such columns. What is left is fitted just as if those had been ignored."""
    if not (optional := optional_texts(training.schema)):
        return training
    data = training.dataset()
    rest = data.only([name for name in data.schema.features if name not in optional])
    if not rest.rows.size or not np.ptp(np.nan_to_num(rest.rows), axis=0).any():
        return training
    samples, _ = training.unique_samples(options.seed, unit_weight(training.weights, None))
    samples = winsorized(samples, training).take(slice(TRIAL_SAMPLES))
    problem = Problem(
        rest, samples.take(slice(TUNING_SAMPLES)), Options(seed=options.seed), threads
    )
    with progress("Trying the text"):
        classes = training.unweighted_classes
        base = choose_distance(problem, classes)
        unhelpful = [
            name
            for name in optional
            if not scores_help(problem, samples, base, classes, data.only([name]))
        ]
    if not unhelpful:
        return training
    left = set_aside(data, unhelpful)
    return replace(
        training, schema=replace(left.schema, unhelpful=tuple(unhelpful)), rows=left.rows
    )


def set_aside(data: Dataset, names: list[str]) -> Dataset:
    data = data.only([name for name in data.schema.features if name not in names])
    return replace(data, schema=replace(data.schema, ignored=(*data.schema.ignored, *names)))


def text_notes(*schemas: Schema) -> list[str]:
    """What became of each column of text, given the schema of a model, or of each fold's."""
    used = Counter(c.name for schema in schemas for c in schema.columns if c.kind == TEXT)
    notes: list[str] = []
    for name in sorted({*used, *(name for schema in schemas for name in schema.unhelpful)}):
        cure = Message(
            "To use it", " in all" * (name in used), ", pass ", Option("text", name), "."
        )
        if used[name] == len(schemas):
            notes.append(f"The text of {quote(name)} is used.")
        elif used[name]:
            share = f"{used[name]} of {len(schemas)} folds"
            notes.append(Message(f"The text of {quote(name)} helped in only {share}. ", cure))
        else:
            start = f"Set aside {quote(name)}, as its text did not help on held-out rows. "
            notes.append(Message(start, cure))
    return notes
