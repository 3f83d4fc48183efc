"""WordNet's glosses, as text and as sentence embeddings.

    python benchmarks/glosses.py        compute the embeddings now, so that no benchmark waits

WordNet's data files come from Debian's `wordnet-base`, or from a folder named by --wordnet. The
model, all-MiniLM-L6-v2, is downloaded from Hugging Face on first use.
"""

import argparse
from pathlib import Path

import numpy as np
from cache import CACHE

WORDNET = Path("/usr/share/wordnet")
EMBEDDINGS = CACHE / "glosses.npz"
MODEL = "Xenova/all-MiniLM-L6-v2"
EMBEDDED_GLOSSES = 40_000
BATCH_SIZE = 32


def has_wordnet(folder=WORDNET):
    return (folder / "data.noun").exists()


def read_glosses(folder=WORDNET):
    """Every gloss, and the number of its lexicographer file: one of 45 topics, such as animals."""
    glosses, topics = [], []
    for part in "noun", "verb", "adj", "adv":
        for line in (folder / f"data.{part}").read_text(encoding="utf-8").splitlines():
            if not line.startswith(" "):  # The licence is indented.
                fields, _, gloss = line.partition(" | ")
                glosses.append(gloss)
                topics.append(int(fields.split()[1]))
    return glosses, np.array(topics)


def embed(texts, threads):
    """A float32 row of length 1 for each text: the mean of its tokens' vectors."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), settings)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    tokens = [encode(text).ids for text in texts]
    lengths = np.array([len(ids) for ids in tokens])
    order = np.argsort(lengths, kind="stable")  # So that a batch needs next to no padding.
    means = []
    for start in range(0, len(order), BATCH_SIZE):
        batch = order[start : start + BATCH_SIZE]
        mask = (np.arange(lengths[batch].max()) < lengths[batch, None]).astype(np.int64)
        ids = np.zeros_like(mask)
        ids[mask == 1] = np.concatenate([tokens[row] for row in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors = model.run(["last_hidden_state"], inputs)[0]
        means.append(vectors.mean(axis=1, where=mask[:, :, None] == 1))
    rows = np.concatenate(means)[np.argsort(order)]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def load_embeddings(folder=WORDNET, threads=1):
    """The embeddings of a seeded sample of the glosses, in random order, and their topics."""
    if not EMBEDDINGS.exists():
        glosses, topics = read_glosses(folder)
        sample = np.random.default_rng(0).choice(len(glosses), EMBEDDED_GLOSSES, replace=False)
        X = embed([glosses[row] for row in sample], threads)
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = EMBEDDINGS.with_suffix(".part.npz")
        np.savez(unfinished, X=X, y=topics[sample])
        unfinished.replace(EMBEDDINGS)
    with np.load(EMBEDDINGS) as arrays:
        return arrays["X"], arrays["y"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--wordnet", type=Path, default=WORDNET)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    X, _ = load_embeddings(options.wordnet, options.threads)
    print(f"{len(X):,} embeddings of {X.shape[1]} columns are in {EMBEDDINGS}.")


if __name__ == "__main__":
    main()
