"""Made-up tables with columns of sentences and of vectors."""

import numpy as np
import polars as pl

FILLER = "the box came on monday and we opened it in our kitchen before a long lunch with friends"
TOPICS = {
    "bad": "stale mouldy refund awful broken bitter",
    "good": "delicious fresh wonderful crisp lovely perfect",
}
CHINESE_FILLER = "今天 我们 收到 包裹 打开 以后 发现 里面 东西 这家 商店 周末 朋友"
CHINESE_TOPICS = {"差评": "难吃 退货 失望 破损 发霉", "好评": "好吃 新鲜 满意 推荐 精美"}


def sentences(count, seed=0, topics=TOPICS, filler=FILLER, space=" "):
    """Sentences in which two words of eight give the label away, and the labels."""
    random = np.random.default_rng(seed)
    labels = random.choice(list(topics), count)
    texts = []
    for label in labels:
        words = [*random.choice(filler.split(), 6), *random.choice(topics[label].split(), 2)]
        texts.append(space.join(random.permutation(words)))
    return texts, labels


def chinese_sentences(count, seed=0):
    return sentences(count, seed, CHINESE_TOPICS, CHINESE_FILLER, "")


def vectors(count, seed=0, width=64, classes=3, noise=1.5):
    """Rows of float32 and of length 1 around a centre for each class, and the labels."""
    centres = np.random.default_rng(99).normal(size=(classes, width))
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    rows = centres[labels] + noise * random.normal(size=(count, width))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), labels


def mixed(count, seed=0):
    """A frame whose label needs its text and its vector, beside a number that tells nothing."""
    texts, moods = sentences(count, seed)
    rows, sides = vectors(count, seed + 1000, width=16, classes=2, noise=1.0)
    size = np.random.default_rng(seed + 2000).normal(size=count).round(2)
    label = [f"{mood}-{side}" for mood, side in zip(moods, sides, strict=True)]
    return pl.DataFrame({"size": size, "review": texts, "emb": rows, "label": label})
