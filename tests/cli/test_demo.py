import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from nearkin import samples


def test_the_dating_demo_shows_the_whole_job_and_saves_its_model(nearkin):
    result = nearkin("demo --save m")
    assert all(part in result.out for part in ("Synthetic", "of 200:", "Baseline", "Prediction:"))
    assert "first run compiles" in result.err
    assert "Prediction: didntLike" in nearkin("ask m", typed="80000\n8\n1\n").out


def test_the_digit_demos_model_reads_a_picture(nearkin, digits):
    assert "Prediction:" in nearkin("demo digits --save m").out
    Image.fromarray(255 - digits.rows[3]).resize((200, 200)).save("three.png")
    assert nearkin("predict m three.png").rows[0]["prediction"] == "3"


def test_the_dating_sample_is_seeded():
    assert np.array_equal(samples.dating().rows, samples.dating().rows)
    assert not np.array_equal(samples.dating().rows, samples.dating(seed=1).rows)


def test_the_digits_are_those_of_scikit_learn(digits, monkeypatch):
    assert digits.rows.shape == (1797, 32, 32) and digits.rows.dtype == np.uint8
    assert np.array_equal(digits.y, load_digits().target)
    monkeypatch.setattr(samples, "find_spec", lambda name: None)
    assert np.array_equal(samples.digits(drawn=0).rows, digits.rows)
