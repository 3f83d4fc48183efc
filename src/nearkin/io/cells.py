"""The syntax of one cell: missing values, numbers, dates, and spellings that count as one."""

from __future__ import annotations

import math
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta

from nearkin.data import fold

EPOCH = datetime(1970, 1, 1)
MILLISECONDS_A_DAY = 86_400_000

# Always a missing value.
BLANKS = frozenset({"", "?"})
# A missing value among numbers and dates. Among words, each may be a real category.
MARKERS = frozenset({"na", "n/a", "#n/a", "<na>", "n.a", "n.a.", "nan", "nat", "null", "\\n"})
MISSING = BLANKS | MARKERS | {"none", "-", "--", "—", "–", ".", "-nan"}

# 1.234 or 1,234: three digits after one mark, which may as well separate thousands.
EITHER_WAY = r"^\s*[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*$"


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    digits = rf"(?:(?:\d+|{grouped}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[+-]?{digits}(?:[eE][+-]?\d+)?", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_CURRENCY = re.compile(r"([+-]?)([A-Z]{0,2}[$€£¥₹₩₽]) ?([+-]?[\d.,].*)")
_UNIT = re.compile(r"([+-]?[\d.,][\d.,'’ ]*?) ?((?:[%$€£¥₹₩₽°]|[^\W\d_])\D{0,11}[23]?)")
# An accountant's negative amount: (1,200), ($1,200), $(1,200) or (12%). (1) may as well be a code.
_BRACKETED = re.compile(r"([$€£¥₹₩₽]? ?)\((?!\d\))([$€£¥₹₩₽]?\d[\d.,]*%?)\)")
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_TIME = r"(?:,?[ t]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?(?: ?utc)?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?" + _TIME)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)" + _TIME)
_DAY_MONTH = re.compile(r"(\d\d?)[- ]([a-z]{3,9})\.?,?[- ](\d{4}|\d\d)" + _TIME)
_MONTH_DAY = re.compile(r"([a-z]{3,9})\.? (\d\d?),? (\d{4})" + _TIME)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def tidy(text: str) -> str:
    """The text without outer spaces or padding, its accents joined to their letters."""
    text = text.strip("\0").strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def plain_form(text: str) -> str:
    """The text with full-width signs, no-break spaces and the like in their ordinary forms."""
    text = text.strip("\0").strip()
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def _signed(text: str) -> str:
    """As `plain_form`, with a minus sign in place of an accountant's brackets."""
    text = plain_form(text)
    if text.endswith(")") and (match := _BRACKETED.fullmatch(text)):
        return f"-{match[1]}{match[2]}"
    return text


def key(text: str) -> str:
    """The form that two spellings of one name or word share."""
    return cased_key(text).lower()


def cased_key(text: str) -> str:
    """As `key`, in the case in which it was written."""
    text = plain_form(text).strip()
    if text.endswith(".") and text[-2:-1].isalnum():
        text = text[:-1]
    whole = _WHOLE_WITH_POINT.fullmatch(text) if text.endswith("0") else None
    return whole[1] if whole else text


def is_missing(text: str) -> bool:
    """Whether the cell stands for no value in a column of numbers or dates."""
    return fold(plain_form(text)) in MISSING


def number(text: str, mark: str) -> float | None:
    """The finite number that `text` is when `mark` is the decimal mark."""
    text = _signed(text)
    if not _NUMBER[mark].fullmatch(text) or text.endswith(","):
        return None
    value = float(text.translate(_TO_PLAIN[mark]))
    return value if math.isfinite(value) else None


def split_unit(text: str) -> tuple[str, str]:
    """The digits and the unit of a cell such as "$1,200" or "39.1 mm". The unit may be empty."""
    text = _signed(text)
    if match := _CURRENCY.fullmatch(text):
        return match[1] + match[3], match[2]
    if (match := _UNIT.fullmatch(text)) and not _NUMBER["."].fullmatch(text):
        return match[1], match[2]
    return text, ""


def reads_either_way(text: str) -> bool:
    """Whether the cell's value depends on which mark is the decimal one."""
    return bool(re.match(EITHER_WAY, split_unit(text)[0]))


def read_number(text: str, notation: str = "") -> float | None:
    """The number in a cell. `notation` is the column's decimal mark followed by its unit.

    The mark settles only what could be read in two ways, and the unit may be left out.
    """
    if unit := notation[1:]:
        digits, written = split_unit(text)
        text = digits if written == unit else text
    first, second = ",." if notation.startswith(",") else ".,"
    value = number(text, first)
    return number(text, second) if value is None else value


def read_date(text: str, order: str = "") -> float | None:
    """The date in a cell, as days since 1970.

    `order`, "dmy" or "mdy", settles a date such as 01/02/2024, which is None without it.
    """
    text = plain_form(text)
    if _ISO.match(text):
        try:
            return days(datetime.fromisoformat(text))
        except ValueError:
            pass
    readings = date_readings(text)
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    return readings.get(order)


def date_readings(text: str) -> dict[str, float]:
    """Each date that `text` can be, under "dmy" or "mdy" where that order matters, else ""."""
    text = plain_form(text).lower()
    if match := _YEAR_FIRST.fullmatch(text):
        parts = {"": (match[1], int(match[2]), match[3])}
    elif match := _YEAR_LAST.fullmatch(text):
        first, mark, second, year = match.groups()[:4]
        if mark != "/" and len(first + second + year) < 6:
            return {}  # A version or a code, such as 1.2.10.
        parts = {"dmy": (year, int(second), first)}
        if mark != ".":
            parts["mdy"] = (year, int(first), second)
    elif match := _DAY_MONTH.fullmatch(text):
        parts = {"": (match[3], _MONTHS.get(match[2], 0), match[1])}
    elif match := _MONTH_DAY.fullmatch(text):
        parts = {"": (match[3], _MONTHS.get(match[1], 0), match[2])}
    else:
        return {}
    hour, minute, seconds, half = match.groups()[-4:]
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    readings = {}
    for order, (year, month, day) in parts.items():
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        try:
            moment = datetime(century + int(year), month, int(day), hours, int(minute or 0))
            readings[order] = days(moment + timedelta(seconds=float(seconds or 0)))
        except (ValueError, OverflowError):
            continue
    return readings


def days(moment: date) -> float:
    """Days since 1970, to the millisecond. A time with a zone is taken in UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    since = moment - (EPOCH if moment.tzinfo is None else EPOCH.replace(tzinfo=UTC))
    return (since // timedelta(milliseconds=1)) / MILLISECONDS_A_DAY


def as_text(value: object) -> str:
    """A value as a file would hold it. None and NaN are empty, and 3.0 is "3"."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if value != value:
            return ""
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(float(value))
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)
