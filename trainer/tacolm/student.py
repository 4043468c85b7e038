"""The student: a small encoder that answers every dimension in one pass, distilled from the teacher.

The teacher needs a pass for each question, so it labels a fixed pool of lessons once. The pool has
mined sentences, their bare names, and single words from the whole vocabulary, which carry the
teacher's sense of what is alike over to words that no table has. Table rows are taught directly.

An answer is a handful of numbers, which is little for the price of a pass. So the student also learns
to give the teacher's gist of each lesson, through a head that is left out of the export.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.tacolm.examples import Curriculum
from edge_ne.trainer.tacolm.labels import PRIOR_DIMENSIONS, PRIOR_LABEL_COUNT, SPANS
from edge_ne.trainer.tacolm.names import name_words
from edge_ne.trainer.tacolm.tables import Row, targets_of
from edge_ne.trainer.tacolm.teacher import Teacher
from edge_ne.trainer.tacolm.training import (
    Report,
    Schedule,
    best_device,
    by_length,
    fit,
    load_encoder,
    padded,
)
from edge_ne.trainer.tacolm.wordpieces import Vocabulary

_SENTENCE_SHARE, _BARE_NAME_SHARE = 0.8, 0.08  # of the pool; the rest are single words
# Text seldom states these, but the teacher can be asked them of any sentence.
_SCARCE_DIMENSIONS, _SCARCE_SHARE = ("duration", "frequency"), 0.4
_GIST_WEIGHT = 0.3
_TABLE_SHARE = 0.3  # of a batch
_STRAY_WORD_SHARE = 0.15  # of table names, as in "anna shower"
# A row speaks of all dimensions at once; at full weight each would crowd out the sentences.
_TABLE_WEIGHTS = dict.fromkeys(PRIOR_DIMENSIONS, 0.3) | {"hour_of_day": 1.0}


class Lesson(NamedTuple):
    words: Sequence[str]
    verb_index: int
    targets: dict[str, Floats]
    """Each sums to the weight of its dimension."""
    gist: Floats | None = None


class _Question(NamedTuple):
    words: tuple[str, ...]
    verb_index: int
    dimension: str


_ByQuestion = dict[_Question, Floats]


class Student(nn.Module):
    def __init__(self, encoder_name: str) -> None:
        super().__init__()
        self.encoder, self.vocabulary = load_encoder(encoder_name)
        self.head = nn.Linear(2 * self.encoder.config.hidden_size, PRIOR_LABEL_COUNT)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.answer(self.read(tokens))

    def read(self, tokens: Tensor) -> Tensor:
        """The marker's state beside the mean state."""
        present = (tokens != self.vocabulary.pad).float()
        marker = (tokens == self.vocabulary.marker).float()
        padding = (present[:, None, None] - 1) * 1e4
        states = self.encoder.encoder(self.encoder.embeddings(tokens), attention_mask=padding)[0]
        pooling = torch.stack([marker, present / present.sum(1, keepdim=True)], dim=1)
        return torch.flatten(pooling @ states, 1)

    def answer(self, reading: Tensor) -> Tensor:
        """Log probabilities of all labels."""
        logits = self.head(reading)
        return torch.cat(
            [logits[:, SPANS[dimension]].log_softmax(1) for dimension in PRIOR_DIMENSIONS], dim=1
        )


def prepare_lessons(
    teacher: Teacher, curriculum: Curriculum, count: int, seed: int, report: Report
) -> list[Lesson]:
    """Draw events and have the teacher answer for them."""
    rng = random.Random(seed)
    words = _whole_words(teacher.vocabulary)
    tabled = {" ".join(name_words(name)[0]) for row in curriculum.rows for name in row.names}
    sentences: list[_Question] = []
    names: list[_Question] = []
    for _ in range(count):
        mined, kind = curriculum.draw_tuple(rng), rng.random()
        as_mined = mined.dimension in PRIOR_DIMENSIONS and rng.random() >= _SCARCE_SHARE
        dimension = mined.dimension if as_mined else rng.choice(_SCARCE_DIMENSIONS)
        name = mined.name if kind < _SENTENCE_SHARE + _BARE_NAME_SHARE else rng.choice(words)
        if kind < _SENTENCE_SHARE or name in tabled:
            sentences.append(_Question(mined.words, mined.verb_index, dimension))
        else:
            names.append(_Question(tuple(name.split()), 0, dimension))
    hours = [question._replace(dimension="hour_of_day") for question in names]
    answers, gists = _ask(teacher, {*sentences, *names, *hours}, report)
    lessons = [
        Lesson(each.words, each.verb_index, {each.dimension: answers[each]}, gists[each])
        for each in sentences
    ]
    base_rates = _base_rates(curriculum.rows)
    for question, hour in zip(names, hours, strict=True):
        shares = answers[question] * base_rates.get(question.dimension, 1)
        targets = {question.dimension: shares / shares.sum()} | targets_of(hours=answers[hour])
        lessons.append(Lesson(question.words, 0, targets, gists[question]))
    return lessons


def _ask(teacher: Teacher, questions: set[_Question], report: Report) -> tuple[_ByQuestion, _ByQuestion]:
    answers: _ByQuestion = {}
    gists: _ByQuestion = {}
    for dimension in PRIOR_DIMENSIONS:
        if own := sorted(question for question in questions if question.dimension == dimension):
            report(f"asking the teacher about {dimension} for {len(own):,} events")
            shares, states = teacher.consider([question[:2] for question in own], dimension)
            states -= states.mean(axis=0)  # what all share comes from the question, not from the event
            answers.update(zip(own, shares, strict=True))
            gists.update(zip(own, states / (states.std() or 1), strict=True))
    return answers, gists


def _base_rates(rows: Sequence[Row]) -> dict[str, Floats]:
    """Books speak of centuries as readily as of minutes. A name on a device is seldom about centuries."""
    return {
        dimension: np.mean([row.targets[dimension] for row in rows if dimension in row.targets], axis=0)
        + 0.005
        for dimension in ("duration", "frequency")
    }


def distil(
    student: Student, lessons: Sequence[Lesson], curriculum: Curriculum, schedule: Schedule, report: Report
) -> None:
    gist_width = next(len(lesson.gist) for lesson in lessons if lesson.gist is not None)
    gist_head = nn.Linear(student.head.in_features, gist_width)
    for weights in gist_head.parameters():
        nn.init.zeros_(weights)
    trained = nn.ModuleDict({"encoder": student.encoder, "head": student.head, "gist_head": gist_head})
    trained.to(best_device())
    stray_words = _whole_words(student.vocabulary)

    def draw(rng: random.Random) -> Lesson:
        if rng.random() >= _TABLE_SHARE:
            return rng.choice(lessons)
        words, targets = curriculum.draw_table_name(rng)
        if rng.random() < _STRAY_WORD_SHARE:
            words = [rng.choice(stray_words), *words]
        return Lesson(words, 0, {key: _TABLE_WEIGHTS[key] * target for key, target in targets.items()})

    def losses(rng: random.Random) -> Iterator[Tensor]:
        batch = [draw(rng) for _ in range(schedule.batch)]
        sequences = [student.vocabulary.encode(lesson.words, lesson.verb_index) for lesson in batch]
        targets = np.zeros((len(batch), PRIOR_LABEL_COUNT), np.float32)
        for row, lesson in zip(targets, batch, strict=True):
            for dimension, target in lesson.targets.items():
                row[SPANS[dimension]] = target
        for group in by_length(sequences, -(-schedule.batch // 2)):
            reading = student.read(padded([sequences[at] for at in group], student.vocabulary.pad, student))
            loss = -(student.answer(reading) * reading.new_tensor(targets[group])).sum()
            if gists := {row: batch[at].gist for row, at in enumerate(group) if batch[at].gist is not None}:
                misses = gist_head(reading[list(gists)]) - reading.new_tensor(np.array(list(gists.values())))
                loss = loss + _GIST_WEIGHT * misses.square().mean(1).sum()
            yield loss / schedule.batch

    fit(trained, losses, schedule, report)
    student.cpu()


def _whole_words(vocabulary: Vocabulary) -> list[str]:
    return [piece for piece in vocabulary.ids if piece.isascii() and piece.isalpha() and len(piece) > 2]
