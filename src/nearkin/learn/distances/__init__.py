"""The distances that can be chosen or learned for a data set, one family in each module.

To add one, write a module with a `Learner` and list it in `LEARNERS`.
"""

from nearkin.learn.distances import additive, pictures, plain, whitening

# The first candidate is the default, which any other must beat by a margin.
LEARNERS = (additive.LEARNER, plain.LEARNER, whitening.LEARNER, pictures.LEARNER)
TRANSFORMERS = {learner.transformer.name: learner.transformer for learner in LEARNERS}
