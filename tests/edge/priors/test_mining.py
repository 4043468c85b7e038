import gzip
from importlib.util import find_spec

import pytest

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.tacolm.mine import load_parser, mine, read_sentences
from edge_ne.trainer.tacolm.phrases import find_phrases
from edge_ne.trainer.tacolm.tuples import read_tuples

needs_parser = pytest.mark.skipif(
    find_spec("en_core_web_sm") is None, reason="run `python -m spacy download en_core_web_sm` to test mining"
)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("for 29 minutes", {("duration", "minutes")}),
        ("for about 30 minutes", {("duration", "hours")}),
        ("for the past twenty years", {("duration", "decades")}),
        ("for centuries", {("duration", "centuries")}),
        ("three times a day", {("frequency", "hours")}),
        ("once every six months", {("frequency", "months")}),
        ("every Sunday", {("frequency", "weeks"), ("weekday", "sunday")}),
        ("within two weeks", {("upper_bound", "weeks")}),
        ("at sunset", {("time_of_day", "dusk")}),
        ("in May 2020", {("month", "may")}),
        ("last fall", {("season", "autumn")}),
        ("while", {("hierarchy", "during")}),
        ("this may help", set()),
        ("for two years old boys", set()),
        ("0 times a day", set()),
    ],
)
def test_phrases(text, found):
    assert {(phrase.dimension, phrase.label) for phrase in find_phrases(text)} == found


@needs_parser
def test_a_phrase_is_cut_out_and_attached_to_its_verb():
    sentences = [
        "I played basketball for 2 hours.",
        "I played basketball for 2 hours.",
        "She did not sleep at night.",
        "He reads the daily paper.",
    ]
    [mined] = mine(sentences, load_parser("en_core_web_sm"))
    assert mined.words == ("i", "played", "basketball", ".")
    assert (mined.verb_index, mined.dimension, mined.label) == (1, "duration", "hours")
    assert mined.name == "play basketball"


@needs_parser
def test_the_command_mines_all_five_kinds(run, tmp_path):
    text = tmp_path / "text.txt.gz"
    text.write_bytes(
        gzip.compress(
            b"We bake bread every week. After the rain stopped they walked for an hour.\n"
            b"He waters the garden in the evening. She finished the report in two days."
        )
    )
    run("mine", text, "--out", tmp_path / "tuples.jsonl")
    assert {(each.words[each.verb_index], each.label) for each in read_tuples(tmp_path / "tuples.jsonl")} == {
        ("bake", "weeks"),
        ("walked", "hours"),
        ("walked", "after"),
        ("waters", "evening"),
        ("finished", "days"),
    }


def test_bad_input_is_named(tmp_path):
    path = tmp_path / "bad.txt"
    path.write_bytes(b"\xff\xfe")
    with pytest.raises(EdgeNeError, match="not UTF-8"):
        list(read_sentences(path))
    path.write_text('{"words": ["run"], "verb_index": 0, "dimension": "duration", "label": "eons"}')
    with pytest.raises(EdgeNeError, match="eons"):
        read_tuples(path)
    with pytest.raises(EdgeNeError, match="spacy download"):
        load_parser("no_such_pipeline")
