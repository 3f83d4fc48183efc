"""The label, the task, the ids and the kind of each column of a training table."""

import numpy as np
import pytest

from nearkin import NearkinError, read

COUNT = 60
CLASSES = ["a", "b", "c"] * (COUNT // 3)
MEASURED = np.random.default_rng(0).normal(size=COUNT).round(4).tolist()


@pytest.fixture
def table(saved):
    """Saves columns, each repeated to the length of the longest."""

    def save(**columns):
        count = max(map(len, columns.values()))
        rows = [[str(c[at % len(c)]) for c in columns.values()] for at in range(count)]
        return saved("".join(",".join(row) + "\n" for row in [list(columns), *rows]))

    return save


def test_the_label_is_the_named_column_or_else_the_last(table):
    named = read(table(Class=CLASSES, x=MEASURED))
    assert named.schema.label == "Class"
    assert '"Class"' in named.notes[0] and "`label`" in named.notes[0]
    assert read(table(label=CLASSES, target=CLASSES, y=CLASSES)).schema.label == "y"


@pytest.mark.parametrize("label", ["kind", "KIND", 1, "1"])
def test_a_column_is_given_by_name_or_position(table, label):
    assert read(table(kind=CLASSES, x=MEASURED), label=label).y.tolist() == CLASSES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "z"}, 'no column "z".*"x", "y"'),
        ({"ignore": [3]}, "position from 1 to 2"),
        ({"label": "y", "ignore": "y"}, "both `label` and `ignore`"),
        ({"ignore": "x"}, "at least one feature"),
        ({"task": "regression"}, "line 2.*`task=.classification.`"),
        ({"numeric": "y"}, "line 2"),
        ({"encoding": "rot13"}, "not a text encoding"),
        ({"delimiter": "ab"}, "one character"),
    ],
)
def test_a_wrong_option_is_explained(table, options, message):
    with pytest.raises(NearkinError, match=f"(?s){message}"):
        read(table(x=MEASURED, y=CLASSES), **options)


@pytest.mark.parametrize(
    "last",
    [range(1, COUNT + 1), [f"note number {at}" for at in range(COUNT)], ["S", "C", "", "S"]],
)
def test_a_poor_last_column_stops_with_the_candidates(table, last):
    with pytest.raises(NearkinError, match=r"(?s)poor label.*`label=.survived.`"):
        read(table(survived=[0, 1], x=MEASURED, last=last))


def test_rows_with_no_label_are_left_out_and_counted(table):
    data = read(table(id=["r1", "r2", "r3", "r4"], x=[1.5, 2.5, 3.5, 4.5], y=["a", "", "b", "?"]))
    assert (data.rows[:, 0].tolist(), data.ids.tolist()) == ([1.5, 3.5], ["r1", "r3"])
    assert "Left out 2 rows with no label, the first on line 3." in data.notes


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1", "-2", "0"], [1, -2, 0]),
        (["007", "7"], ["007", "7"]),
        (["+1", "-1"], ["+1", "-1"]),
        (["1", "1.0", "2"], [1, 1, 2]),
        (["1", "NA", "2"], [1, 2]),
        (["NA", "EU"], ["NA", "EU"]),
        (["None", "mild", "null"], ["None", "mild", "null"]),
        (["+", "-"], ["+", "-"]),
        (["Yes", " yes ", "Yes", "no"], ["Yes", "Yes", "Yes", "no"]),
        (["caf\xe9", "cafe\u0301", "tea"], ["caf\xe9", "caf\xe9", "tea"]),
    ],
)
def test_labels_stay_as_written(table, written, labels):
    assert read(table(x=MEASURED, label=written)).y.tolist()[: len(labels)] == labels


def test_na_is_missing_where_the_file_uses_it_so_unless_it_is_a_code(table):
    data = read(
        table(x=[1.5, "NA", 2], sex=["male", "NA", "female"], region=["NA", "EU"], y=CLASSES)
    )
    assert [c.categories for c in data.schema.columns] == [(), ("female", "male"), ("EU", "NA")]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (MEASURED, "regression"),
        ([3, 4, 5, 6, 7, 8] * 10, "classification"),
        ([0.5, 1.5] * 30, "classification"),
        (list(range(26)) * 5, "classification"),
        ([*range(1, 29), *[9, 10] * 40], "regression"),
        ([250, 310, 180, 420, 275, 390, 199, 505], "regression"),
    ],
)
def test_the_task_follows_the_labels(table, values, task):
    data = read(table(x=[0.5, 1.5], y=values))
    assert data.schema.task == task
    assert (data.y.dtype == np.float64) == (task == "regression")


@pytest.mark.parametrize(
    ("name", "values", "aside"),
    [
        ("n", list(range(COUNT, 0, -1)), True),
        ("n", list(range(100, 190))[::-1][:40] + list(range(100, 120)), True),
        ("customer_id", [f"{7 * at:04}" for at in range(COUNT)], True),
        ("code", [f"k{at}" for at in range(COUNT)], True),
        ("area", [at * at + 5000 for at in range(COUNT)], False),
        ("year", list(range(1950, 1950 + COUNT)), False),
        ("acid", MEASURED, False),
        ("store_id", [1, 2, 3], False),
    ],
)
def test_ids_are_set_aside_and_kept_but_unique_measurements_are_features(
    table, name, values, aside
):
    path = table(**{name: values}, x=MEASURED, y=CLASSES)
    data = read(path)
    assert data.schema.features == (["x"] if aside else [name, "x"])
    if aside:
        assert (data.schema.id, data.ids.tolist()) == (name, list(map(str, values)))
        assert name in read(path, categorical=name).schema.features


def test_free_text_is_set_aside_with_a_note(table):
    data = read(table(x=MEASURED, remark=[f"said {at} things" for at in range(40)], y=CLASSES))
    assert (data.schema.ignored, data.ids) == (("remark",), None)
    assert any('"remark" as free text' in note for note in data.notes)


def test_a_group_column_is_no_feature(table):
    data = read(table(x=MEASURED, who=["01", "02"], y=CLASSES), group="who")
    assert (data.schema.features, data.groups[:2].tolist()) == (["x"], ["01", "02"])


def test_words_among_a_few_numbers_are_categories_but_a_slip_is_not(table):
    data = read(table(doors=[2, 3, 4, "5more"], y=CLASSES))
    assert data.schema.columns[0].categories == ("2", "3", "4", "5more")
    for values in ([1, 2] * 29 + [1, "tow"], [*MEASURED[:30], *["unknown"] * 30]):
        with pytest.raises(NearkinError, match=r"(?s)line (61|32).*`categorical=.x.`"):
            read(table(x=values, y=CLASSES))


@pytest.mark.parametrize(
    "written",
    [
        ["2024-02-01", "2024-02-13 12:00:00"],
        ["2024-02-01T01:00:00+01:00", "2024-02-13T12:00Z"],
        ["01/02/2024", "13/02/2024 12:00"],
        ["2/1/24", "2/13/24 12:00 PM"],
        ["01.02.2024", "13.02.2024 12:00"],
        ["1-Feb-24", "13 February 2024 12:00"],
        ["2024年2月1日", "2024/2/13 12:00"],
    ],
)
def test_dates_are_days_since_1970(table, written):
    data = read(table(when=[*written, ""], y=CLASSES))
    assert data.schema.columns[0].kind.name == "date"
    np.testing.assert_array_equal(data.rows[:3, 0], [19754, 19766.5, np.nan])


@pytest.mark.parametrize(
    ("written", "message"),
    [(["01/02/2024", "03/04/2024"], "either way"), (["13/02/2024", "02/13/2024"], "one order")],
)
def test_dates_that_could_be_read_in_two_ways_stop(table, written, message):
    with pytest.raises(NearkinError, match=message):
        read(table(when=written, y=CLASSES))


@pytest.mark.parametrize("count", [40, 3000])
def test_row_order_changes_no_judgement(saved, small_blocks, count):
    words, doors = ["red", "Red", "RED ", "blue"], ["2", "4", "4", "5more"]
    rows = [
        f"{at},{words[at % 4]},{doors[4 * at // count]},{x},{at % 3}\n"
        for at, x in enumerate([*np.arange(count - 2) / 8, "NA", "NA"])
    ]
    first = read(saved("".join(["n,colour,doors,x,y\n", *rows])))
    second = read(saved("".join(["n,colour,doors,x,y\n", *rows[::-1]])))
    assert first.schema == second.schema
    assert first.schema.features == ["colour", "doors", "x"]
    np.testing.assert_array_equal(first.rows, second.rows[::-1])


WILD = [
    ("winequality-red.csv", {}, 1599, 11, "quality", 6),
    ("bank.csv", {}, 4521, 16, "y", 2),
    ("adult.data", {}, 32561, 14, "15", 2),
    ("breast-cancer-wisconsin.data", {"id": 1}, 699, 9, "11", 2),
    ("agaricus-lepiota.data", {"label": 1}, 8124, 22, "1", 2),
    ("glass.data", {}, 214, 9, "11", 6),
    ("ecoli.data", {}, 336, 7, "9", 8),
    ("kaggle_breast_cancer.csv", {"label": "diagnosis"}, 569, 30, "diagnosis", 2),
    ("titanic_train.csv", {"label": "Survived"}, 891, 7, "Survived", 2),
    ("Fish.csv", {"label": "Species"}, 159, 6, "Species", 7),
    ("seeds_dataset.csv", {}, 210, 7, "8", 3),
    ("banknote-authentication.csv", {}, 1372, 4, "class", 2),
    ("credit-g.arff", {}, 1000, 20, "class", 2),
    ("Raisin_Dataset.xlsx", {}, 900, 7, "Class", 2),
    ("heart_scale", {}, 270, 13, "label", 2),
]


@pytest.mark.parametrize(("name", "options", "rows", "features", "label", "classes"), WILD)
def test_public_files_read_as_published(data_dir, name, options, rows, features, label, classes):
    data = read(data_dir / "wild" / name, **options)
    assert (data.rows.shape, data.schema.label) == ((rows, features), label)
    assert (data.schema.task, len(set(data.y))) == ("classification", classes)


def test_titanic_asks_for_its_label(data_dir):
    with pytest.raises(NearkinError, match=r'(?s)"Embarked".*`label=.Survived.`'):
        read(data_dir / "wild" / "titanic_train.csv")


@pytest.mark.parametrize("folder", ["tables", "large", "regression"])
def test_public_tables_keep_every_feature(data_dir, folder):
    paths = sorted((data_dir / folder).iterdir())
    assert paths
    for path in paths:
        schema = read(path).schema
        assert (*schema.features, schema.label) == schema.layout, path
        assert (schema.task == "regression") == (folder == "regression"), path


def test_a_label_of_one_class_stops_and_the_likely_label_is_offered(saved):
    with pytest.raises(NearkinError, match='holds only "0"') as stop:
        read(saved("".join(f"{n % 3},{n * 37 % 255},0\n" for n in range(30))))
    assert ("label", "1") in stop.value.options


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("absent", [0, 1, 2, 3] * 9 + [4, 5, 8, 16, 24, 32, 40, 56, 80, 120], "regression"),
        ("age", [18, 19, 21, 22, 25, 27, 30, 31, 34, 38, 41, 45], "regression"),
        ("cover", [11, 21, 22, 23, 24, 31, 41, 42, 43, 52, 71, 81, 90], "classification"),
        ("reason", [*range(1, 11), 98, 99], "classification"),
    ],
)
def test_a_few_whole_numbers_are_amounts_if_their_tail_or_name_says_so(saved, name, values, task):
    assert (
        read(saved(f"x,{name}\n" + "".join(f"1.5,{v}\n" for v in values * 4))).schema.task == task
    )


def test_names_may_be_separated_by_chinese_commas(saved):
    data = read(saved("1,2,3,a\n4,5,6,b\n"), names="里程，游戏，冰淇淋，评价", ignore="里程，游戏")
    assert (data.schema.features, data.schema.label) == (["冰淇淋"], "评价")
