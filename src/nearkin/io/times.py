"""The syntax of clock times and durations. Both are read as seconds, to the millisecond."""

import re
from datetime import time, timedelta

from nearkin.io.cells import plain_form

MINUTE, HOUR, DAY = 60, 3600, 86_400

_BEFORE_NOON, _AFTER_NOON = "凌晨|早上|早晨|上午|午前", "中午|下午|傍晚|晚上|午後"
_HALF = rf"[ap]\.?m\.?|{_BEFORE_NOON}|{_AFTER_NOON}"
_CLOCK = re.compile(
    rf"({_HALF})? ?(\d\d?)"
    r"(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?|[点點时時](?:([0-5]?\d)分?(?:([0-5]?\d)秒)?|(半))?)?"
    rf" ?({_HALF})?"
)
_AMOUNT = r"(\d{1,12}(?:[.,]\d{1,9})?)"
_UNITS = {
    7 * DAY: "w|weeks?|周",
    DAY: "d|days?|天",
    HOUR: "h|hrs?|hours?|个?小时",
    MINUTE: "m|mins?|minutes?|分钟?",
    1: "s|secs?|seconds?|秒钟?",
    0.001: "ms|毫秒",
}
_IN_WORDS = re.compile("".join(rf"(?:{_AMOUNT} ?(?:{names}),? ?)?" for names in _UNITS.values()))
# Years and months have no fixed length, so ISO 8601's are not read.
_ISO = re.compile("P(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _AMOUNT))
# Python and pandas put days first, with a sign that is theirs alone.
_THREE_PARTS = re.compile(r"(?:(\d{1,9}) days?,? \+?)?(\d{1,9}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_TWO_PARTS = re.compile(r"(\d{1,9}):([0-5]\d)([.,]\d+)?")


def _amount(digits: str | None) -> float:
    return float(digits.replace(",", ".")) if digits else 0.0


def read_clock(text: str) -> float | None:
    """The seconds since midnight of a cell such as "21:05:30", "9:05 PM" or "下午3点"."""
    if not (match := _CLOCK.fullmatch(plain_form(text).lower())):
        return None
    half, hour = match[1] or match[8], int(match[2])
    minute, second = match[3] or match[5] or ("30" if match[7] else ""), match[4] or match[6]
    if not (half or minute) or (half and hour > 23):
        return None
    if half and hour <= 12:
        later = half[0] == "p" or half in _AFTER_NOON
        # 晚上12点 is midnight, and 中午11点 is before noon.
        later &= (half, hour) not in (("晚上", 12), ("中午", 10), ("中午", 11))
        hour = hour % 12 + 12 * later
    elif half and (half[0] == "a" or half in _BEFORE_NOON):
        return None
    total = round(hour * HOUR + _amount(minute) * MINUTE + _amount(second), 3)
    return total % DAY if total <= DAY else None


def has_two_parts(text: str) -> bool:
    """Whether the cell is such as "1:30", which may be hours and minutes or minutes and seconds."""
    return bool((match := _TWO_PARTS.fullmatch(plain_form(text).lstrip("-"))) and not match[3])


def read_duration(text: str) -> float | None:
    """The seconds in "26:30:00", "1h 30m" or "PT90M". Two parts are minutes and seconds."""
    text = plain_form(text)
    sign, text = (-1, text[1:]) if text.startswith("-") else (1, text)
    if match := _THREE_PARTS.fullmatch(text):
        days, hours, minutes, seconds = map(_amount, match.groups())
        rest = hours * HOUR + minutes * MINUTE + seconds
        return round(sign * days * DAY + rest if days else sign * rest, 3) + 0.0
    if match := _TWO_PARTS.fullmatch(text):
        minutes, seconds, fraction = map(_amount, match.groups())
        return round(sign * (minutes * MINUTE + seconds + fraction), 3) + 0.0
    # A capital letter alone is too often a code, as in 3D.
    lowered = re.sub("[A-Za-z]{2,}", lambda word: word[0].lower(), text)
    match = _ISO.fullmatch(text) or _IN_WORDS.fullmatch(lowered)
    if not match or not any(match.groups()):
        return None
    amounts = zip(match.groups(), _UNITS, strict=False)
    return round(sign * sum(_amount(digits) * unit for digits, unit in amounts), 3) + 0.0


def seconds_of(value: time | timedelta) -> float:
    """The seconds since midnight, or in a span of time."""
    if isinstance(value, time):
        value = timedelta(
            0, value.hour * HOUR + value.minute * MINUTE + value.second, value.microsecond
        )
    return round(value.total_seconds(), 3)


def format_duration(seconds: float) -> str:
    """Such as "26:30:00" or "0:00:01.5"."""
    whole, milliseconds = divmod(round(abs(seconds) * 1000), 1000)
    fraction = f".{milliseconds:03}".rstrip("0").rstrip(".")
    parts = f"{whole // HOUR}:{whole // MINUTE % 60:02}:{whole % MINUTE:02}"
    return ("-" if seconds < 0 else "") + parts + fraction
