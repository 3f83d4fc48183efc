"""Small made-up tables in the encodings that users save them in."""

from itertools import product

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
