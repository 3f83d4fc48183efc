"""The distances that can be chosen or learned for a data set, one family in each module.

To add one, write a module with a `Learner` and list it in `LEARNERS`.
"""

from nearkin.learn.distances import additive, pictures, plain, sparse, whitening
from nearkin.learn.stacking.transformer import StackedTransformer
from nearkin.transformer import Transformer

# The first candidate is the default, which any other must beat by a margin.
LEARNERS = (additive.LEARNER, plain.LEARNER, whitening.LEARNER, pictures.LEARNER, sparse.LEARNER)


def find_transformer(name: str) -> type[Transformer]:
    """The class that a model file names."""
    classes: list[type[Transformer]] = [
        *(learner.transformer for learner in LEARNERS),
        StackedTransformer,
    ]
    return {one.name: one for one in classes}[name]
