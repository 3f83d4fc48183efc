"""The model, its file, its explanations and its evaluation. Nothing here imports scikit-learn.

Import each name from its own module, so that a command loads only what it uses.
"""
