import pytest
from made_up_photos import written

import nearkin


def labels_of(folder, text, name="labels.csv"):
    for file in ("a_1.png", "e\u0301_2.png"):
        written("3", 20).save(folder / file)
    (folder / name).write_text(text, encoding="utf-8")
    return nearkin.read(folder).y.tolist()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", ",filename,number\n0,a_1.png,7\n1,é_2.png,4\n"),
        ("labels.csv", "img,y\na_1.png,7\né_2.png,4\n"),
        ("labels.csv", "sep=;\nfile;label;note\na_1.png;7;faint\né_2.png;4\n"),
        ("Labels.CSV", "file,label\na_1.png,7\né_2.png,4\n"),
    ],
)
def test_a_list_as_people_save_it_gives_their_labels(tmp_path, name, text):
    assert labels_of(tmp_path, text, name) == [7, 4]


def test_the_label_is_not_guessed_among_several_columns(tmp_path):
    with pytest.raises(nearkin.NearkinError, match="several columns could hold the label"):
        labels_of(tmp_path, "file,writer,value\na_1.png,ann,7\né_2.png,bo,4\n")
