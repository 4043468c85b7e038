"""Mining: attach each time phrase to its verb with a dependency parser, then cut the phrase out."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.tacolm.phrases import Phrase, find_phrases
from edge_ne.trainer.tacolm.tuples import TemporalTuple, write_tuples

LONGEST_SENTENCE = 300  # characters; longer ones are slow to parse and often parsed wrongly
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\t")
_ADVERBIAL = {"prep", "npadvmod", "advmod", "mark"}
# "When" and "after" are so common that they alone do not earn a parse.
_NOT_WORTH_A_PARSE = {"hierarchy"}


def load_parser(name: str) -> Language:
    try:
        return spacy.load(name, exclude=["ner"])
    except OSError:
        raise EdgeNeError(
            f"spaCy has no pipeline {name!r}: run `python -m spacy download {name}`, or give its folder"
        ) from None


def read_sentences(path: Path) -> Iterator[str]:
    """The sentences of a UTF-8 text file, plain or gzipped, with a paragraph on each line."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                yield from (" ".join(sentence.split()) for sentence in _SENTENCE_END.split(line))
    except (UnicodeDecodeError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise EdgeNeError(f"{path} is not UTF-8 text, plain or gzipped ({error})") from None


def mine_files(texts: Sequence[Path], parser: str, out: Path) -> Counter[str]:
    """Write the tuples of some files, and count them by dimension."""
    sentences = (sentence for path in texts for sentence in read_sentences(path))
    tuples = list(mine(sentences, load_parser(parser)))
    if not tuples:
        raise EdgeNeError(
            'the text has no time phrases such as "for two hours" or "every morning": give more'
        )
    write_tuples(out, tuples)
    return Counter(mined.dimension for mined in tuples)


def mine(sentences: Iterable[str], parser: Language) -> Iterator[TemporalTuple]:
    """The tuples in some sentences. A sentence that comes twice counts once."""
    for parsed, phrases in parser.pipe(_candidates(sentences), as_tuples=True, batch_size=128):
        for phrase in phrases:
            if mined := _attach(parsed, phrase):
                yield mined


def _candidates(sentences: Iterable[str]) -> Iterator[tuple[str, list[Phrase]]]:
    seen: set[str] = set()
    for sentence in sentences:
        if len(sentence) <= LONGEST_SENTENCE and sentence not in seen:
            phrases = list(find_phrases(sentence))
            if {phrase.dimension for phrase in phrases} - _NOT_WORTH_A_PARSE:
                seen.add(sentence)
                yield sentence, phrases


def _attach(parsed: Doc, phrase: Phrase) -> TemporalTuple | None:
    span = parsed.char_span(phrase.start, phrase.end)
    verb = _verb_of(span) if span else None
    if span is None or verb is None or any(child.dep_ == "neg" for child in verb.children):
        return None
    kept = [token for token in parsed if not span.start <= token.i < span.end]
    words = tuple(token.lower_ for token in kept)
    return TemporalTuple(words, kept.index(verb), phrase.dimension, phrase.label, _bare_name(verb, span))


def _verb_of(span: Span) -> Token | None:
    if span.root.dep_ not in _ADVERBIAL:  # "the daily paper", "last night was cold"
        return None
    head = span.root.head
    if (head.dep_ == "advcl" and span.root.pos_ == "SCONJ") or head.dep_ in (
        "dobj",
        "advmod",
    ):  # "left when it rained" speaks of leaving
        head = head.head
    return head if head.pos_ == "VERB" and not span.start <= head.i < span.end else None


def _bare_name(verb: Token, phrase: Span) -> str:
    """The verb with its particle and the nouns that it acts on, as someone might name the event."""
    parts = [child for child in verb.rights if child.dep_ == "prt"]
    for child in verb.children:
        if child.dep_ in ("dobj", "nsubjpass") and child.pos_ == "NOUN":
            parts += [*(word for word in child.lefts if word.dep_ == "compound"), child]
    if not parts:
        for child in verb.rights:
            nouns = [word for word in child.rights if word.dep_ == "pobj" and word.pos_ == "NOUN"]
            if child.dep_ == "prep" and nouns and not phrase.start <= child.i < phrase.end:
                parts = [child, nouns[0]]
                break
    return " ".join([verb.lemma_.lower(), *(part.lower_ for part in parts)])
