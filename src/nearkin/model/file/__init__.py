"""The model file, whose layout is described in docs/model-file.md."""
