"""Text is read in its own encoding, or the read stops. It is never garbled."""

import zipfile
from itertools import product

import pytest

from nearkin import NearkinError, read

# The encodings of each language, its column names, and the values of three columns.
LANGUAGES = {
    "simplified": (
        "gbk",
        "年龄,收入,类别",
        ["是 否", "男 女", "北京 上海 广州 深圳", "不喜欢 魅力一般 极具魅力"],
    ),
    "traditional": (
        "big5",
        "年齡,收入,類別",
        ["是 否", "男 女", "臺北 高雄 臺中 新竹", "不喜歡 普通 很喜歡"],
    ),
    "japanese": (
        "cp932",
        "年齢,収入,区分",
        ["はい いいえ", "男 女", "東京 大阪 京都 札幌", "合格 不合格"],
    ),
    "western": (
        "cp1252",
        "Größe,Einkünfte,Klasse",
        ["sí no", "Köln München Berlin", "élevé faible modéré", "São_Paulo Brasília"],
    ),
    "russian": (
        "cp1251",
        "возраст,доход,класс",
        ["да нет", "м ж", "Москва Казань Пермь", "высокий низкий средний"],
    ),
}


def tables(rows=30):
    """The usual encoding and the text of each table, with an English and a native header."""
    for encoding, native, columns in LANGUAGES.values():
        for header, column in product(("age,income,label", native), columns):
            words = column.split()
            body = (
                f"{20 + n},{3000 + 37 * n},{words[n * n // 3 % len(words)]}" for n in range(rows)
            )
            yield encoding, "\n".join([header, *body, ""])


def labels(text):
    return [line.split(",")[2] for line in text.splitlines()[1:]]


def test_the_usual_encodings_are_read_under_any_header(saved):
    stopped = []
    for encoding, text in tables():
        try:
            assert read(saved(text.encode(encoding))).y.tolist() == labels(text)
        except NearkinError as error:
            assert ("encoding", encoding) in error.options
            stopped.append(set(labels(text)))
    assert stopped in ([], [{"м", "ж"}])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_never_stops(saved, encoding):
    for _, text in tables():
        assert read(saved(text.encode(encoding))).y.tolist() == labels(text)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp949", "남 여"),
        ("cp1250", "mężczyzna kobieta"),
        ("cp1254", "kadın erkek"),
        ("cp1253", "ναι όχι"),
    ],
)
def test_a_rarer_encoding_stops_and_is_offered(saved, encoding, words):
    text = "x,y,class\n" + "".join(f"1,2,{word}\n" for word in words.split() * 5)
    path = saved(text.encode(encoding))
    with pytest.raises(NearkinError) as stop:
        read(path)
    assert ("encoding", encoding) in stop.value.options
    assert read(path, encoding=encoding).y.tolist() == labels(text)


def zipped(saved, classes, encoding):
    """A zip of bitmaps whose names are not marked as UTF-8."""
    path = saved(b"", "pictures.zip")
    names = {f"{at}".ljust(len(n.encode(encoding)), "~"): n for at, n in enumerate(classes)}
    with zipfile.ZipFile(path, "w") as archive:
        for stand_in in names:
            archive.writestr(f"{stand_in}/a.txt", "01010101\n" * 8)
    data = path.read_bytes()
    for stand_in, name in names.items():
        data = data.replace(f"{stand_in}/a.txt".encode(), f"{name}/a.txt".encode(encoding))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [("gbk", "一 二 三"), ("utf-8", "一 二 三"), ("big5", "喜歡 普通"), ("cp850", "groß müde")],
)
def test_names_in_a_zip_are_read_in_their_encoding(saved, encoding, classes):
    assert set(read(zipped(saved, classes.split(), encoding)).y) == set(classes.split())


def test_names_in_a_zip_that_leave_a_doubt_need_the_option(saved):
    path = zipped(saved, ["고양이", "강아지"], "cp949")
    with pytest.raises(NearkinError, match='encoding="cp949"'):
        read(path)
    assert set(read(path, encoding="cp949").y) == {"고양이", "강아지"}
