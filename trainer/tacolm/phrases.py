"""Time phrases in English, found by patterns that prefer precision to recall."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from edge_ne.trainer.tacolm.labels import LABELS, UNIT_SECONDS, unit_of


class Phrase(NamedTuple):
    start: int
    end: int
    dimension: str
    label: str


_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_AMOUNTS: dict[str, float] = {
    **{word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split(), 1)},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), 2)},
    "a": 1,
    "an": 1,
    "once": 1,
    "twice": 2,
    "other": 2,
    "a couple of": 2,
    "thrice": 3,
    "a few": 3,
    "few": 3,
    "some": 3,
    "several": 4,
    "many": 5,
    "half a": 0.5,
    "half an": 0.5,
    "a quarter of an": 0.25,
    "a hundred": 100,
    "hundreds of": 300,
    "a thousand": 1000,
    "thousands of": 3000,
}
_UNITS = {
    **UNIT_SECONDS,
    **{unit[:-1]: seconds for unit, seconds in UNIT_SECONDS.items() if unit != "centuries"},
    "century": UNIT_SECONDS["centuries"],
    "fortnight": 2 * UNIT_SECONDS["weeks"],
    **dict.fromkeys(("moment", "moments", "instant"), 1),
}
_PERIODS = {
    **dict.fromkeys(("daily", "nightly", "morning", "afternoon", "evening", "night"), "days"),
    **dict.fromkeys(("weekly", "weekend", *LABELS["weekday"]), "weeks"),
    **dict.fromkeys(("yearly", "annually", "fall", *LABELS["season"]), "years"),
    "hourly": "hours",
    "monthly": "months",
}
_SYNONYMS = {
    "daybreak": "dawn",
    "sunrise": "dawn",
    "midday": "noon",
    "sunset": "dusk",
    "twilight": "dusk",
    "nightfall": "dusk",
    "tonight": "night",
    "overnight": "night",
    "fall": "autumn",
    "while": "during",
}


def _either(*words: str) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


_NUMBER = rf"[1-9]\d{{0,3}}(?:\.\d{{1,2}})?|{_either(*_AMOUNTS)}"
_UNIT = rf"(?P<unit>{_either(*_UNITS)})(?![-'’]| (?:old|ago|of|before|after|later)\b)"
_QUANTITY = rf"(?P<amount>{_NUMBER})(?:(?:-| to | or )(?:{_NUMBER}))? (?:more |whole |long )?{_UNIT}"
_ROUGHLY = r"(?:(?:about|around|nearly|almost|over|only|just|at least|up to|more than|less than|another) )?"
_WHICH = "this|that|last|next|the next|the following|one|every|each"
_WEEKDAY = _either(*LABELS["weekday"])
_PART_OF_DAY = "morning|afternoon|evening|night"
_DAY_MARK = "dawn|daybreak|sunrise|noon|midday|dusk|sunset|twilight|nightfall|night|midnight"
_MONTH = f"(?-i:{_either(*(month.title() for month in LABELS['month']))})"  # not "may" or "march"
_DATE = rf"(?P<word>{_MONTH})(?: \d\d?(?:st|nd|rd|th)?)?(?: ?,? \d{{4}})?"
_SEASON = r"(?P<word>spring|summer|autumn|fall|winter)(?: (?:of )?\d{4})?(?! of)"
_TIMES = rf"(?P<times>once|twice|thrice|(?:{_NUMBER})(?= times))(?: times)?"
_WHICH_DAY = rf"(?:in|during) the(?: early| late)?|{_WHICH}|yesterday|to-?morrow|(?:on )?(?:{_WEEKDAY})"


def _amount(text: str | None) -> float:
    return 1 if text is None else _AMOUNTS.get(text) or float(text)


def _length(parts: dict[str, str]) -> str:
    return unit_of(_amount(parts.get("amount")) * _UNITS[parts["unit"]] / _amount(parts.get("times")))


def _period(parts: dict[str, str]) -> str:
    return _PERIODS[parts["word"]]


def _word(parts: dict[str, str]) -> str:
    return _SYNONYMS.get(parts["word"], parts["word"])


# Within a dimension, the first pattern to claim a stretch of text keeps it.
_SOURCES: list[tuple[str, str, Callable[[dict[str, str]], str]]] = [
    ("duration", rf"for {_ROUGHLY}(?:the (?:past|last|next) )?{_QUANTITY}", _length),
    ("duration", rf"for (?:the (?:past|last|next) |(?=\w+s\b)){_UNIT}", _length),
    ("frequency", rf"{_TIMES} (?:an?|per|each|every) {_UNIT}", _length),
    ("frequency", rf"(?:once )?every {_QUANTITY}", _length),
    ("frequency", rf"(?:every|each|per) (?:single )?{_UNIT}", _length),
    ("frequency", rf"(?:every|each) (?P<word>{_either(*_PERIODS)})", _period),
    ("frequency", r"(?P<word>hourly|daily|nightly|weekly|monthly|yearly|annually)", _period),
    ("upper_bound", rf"(?:in|within) {_ROUGHLY}{_QUANTITY}", _length),
    ("upper_bound", r"(?:last|next|this) (?P<unit>week|month|year)", _length),
    ("time_of_day", rf"(?:early |late )?(?:{_WHICH_DAY}) (?P<word>{_PART_OF_DAY})s?", _word),
    ("time_of_day", rf"(?:late )?(?:at|about|around|towards?) (?P<word>{_DAY_MARK})", _word),
    ("time_of_day", r"(?P<word>tonight|overnight)", _word),
    ("weekday", rf"(?:on|{_WHICH}) (?P<word>{_WEEKDAY})s?(?: (?:{_PART_OF_DAY}))?", _word),
    ("month", rf"(?:in|on|during|{_WHICH}) (?:early |late |the month of |\d\d? )?{_DATE}", _word),
    ("season", rf"(?:(?:in|during)(?: the)?(?: early| late)?|{_WHICH}) {_SEASON}", _word),
    ("hierarchy", r"(?P<word>after|before|during|while|when)", _word),
]
_PATTERNS = [
    (dimension, re.compile(rf"\b{source}\b", re.IGNORECASE | re.ASCII), read)
    for dimension, source, read in _SOURCES
]


def find_phrases(sentence: str) -> Iterator[Phrase]:
    """Every time phrase in a sentence. One stretch of text can speak of several dimensions.

    >>> [found[2:] for found in find_phrases("I run for half an hour every morning")]
    [('duration', 'hours'), ('frequency', 'days'), ('time_of_day', 'morning')]
    """
    claimed: set[tuple[str, int]] = set()
    for dimension, pattern, read in _PATTERNS:
        for match in pattern.finditer(sentence):
            if (dimension, match.end()) not in claimed:
                claimed.add((dimension, match.end()))
                parts = {name: text.lower() for name, text in match.groupdict().items() if text}
                yield Phrase(match.start(), match.end(), dimension, read(parts))
