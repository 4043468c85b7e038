"""The student: a small encoder that answers every dimension in one pass, distilled from the teacher.

The teacher needs a pass for each question, so it labels a fixed pool of lessons once. The pool has
mined sentences, their bare names, and single words from the whole vocabulary, which carry the
teacher's sense of what is alike over to words that no table has. Table rows are taught directly.
"""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainer.arrays import Floats
from trainer.tacolm.examples import Curriculum
from trainer.tacolm.labels import PRIOR_DIMENSIONS, PRIOR_LABEL_COUNT, SPANS
from trainer.tacolm.names import name_words
from trainer.tacolm.tables import Row, targets_of
from trainer.tacolm.teacher import Teacher
from trainer.tacolm.training import Report, Schedule, best_device, by_length, fit, load_encoder, padded
from trainer.tacolm.wordpieces import Vocabulary

_SENTENCE_SHARE, _BARE_NAME_SHARE = 0.72, 0.13  # of the pool; the rest are single words
_TABLE_SHARE = 0.3  # of a batch
_STRAY_WORD_SHARE = 0.15  # of table names, as in "anna shower"
# A row speaks of all dimensions at once; at full weight each would crowd out the sentences.
_TABLE_WEIGHTS = dict.fromkeys(PRIOR_DIMENSIONS, 0.3) | {"hour_of_day": 1.0}


class Lesson(NamedTuple):
    words: Sequence[str]
    verb_index: int
    targets: dict[str, Floats]
    """Each sums to the weight of its dimension."""


class _Question(NamedTuple):
    words: tuple[str, ...]
    verb_index: int
    dimension: str


class Student(nn.Module):
    def __init__(self, encoder_name: str) -> None:
        super().__init__()
        self.encoder, self.vocabulary = load_encoder(encoder_name)
        self.head = nn.Linear(2 * self.encoder.config.hidden_size, PRIOR_LABEL_COUNT)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        """Log probabilities of all labels, from the marker's state and the mean state."""
        present = (tokens != self.vocabulary.pad).float()
        marker = (tokens == self.vocabulary.marker).float()
        padding = (present[:, None, None] - 1) * 1e4
        states = self.encoder.encoder(self.encoder.embeddings(tokens), attention_mask=padding)[0]
        pooling = torch.stack([marker, present / present.sum(1, keepdim=True)], dim=1)
        logits = self.head((pooling @ states).flatten(1))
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
        dimension = mined.dimension if mined.dimension in PRIOR_DIMENSIONS else "duration"
        name = mined.name if kind < _SENTENCE_SHARE + _BARE_NAME_SHARE else rng.choice(words)
        if kind < _SENTENCE_SHARE or name in tabled:
            sentences.append(_Question(mined.words, mined.verb_index, dimension))
        else:
            names.append(_Question(tuple(name.split()), 0, dimension))
    hours = [question._replace(dimension="hour_of_day") for question in names]
    answers = _ask(teacher, {*sentences, *names, *hours}, report)
    lessons = [Lesson(each.words, each.verb_index, {each.dimension: answers[each]}) for each in sentences]
    base_rates = _base_rates(curriculum.rows)
    for question, hour in zip(names, hours, strict=True):
        shares = answers[question] * base_rates.get(question.dimension, 1)
        targets = {question.dimension: shares / shares.sum()} | targets_of(hours=answers[hour])
        lessons.append(Lesson(question.words, 0, targets))
    return lessons


def _ask(teacher: Teacher, questions: set[_Question], report: Report) -> dict[_Question, Floats]:
    answers: dict[_Question, Floats] = {}
    for dimension in PRIOR_DIMENSIONS:
        own = sorted(question for question in questions if question.dimension == dimension)
        report(f"asking the teacher about {dimension} for {len(own):,} events")
        answers.update(zip(own, teacher.predict([question[:2] for question in own], dimension), strict=True))
    return answers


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
    student.to(best_device())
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
            predicted = student(padded([sequences[at] for at in group], student.vocabulary.pad, student))
            yield -(predicted * predicted.new_tensor(targets[group])).sum() / schedule.batch

    fit(student, losses, schedule, report)
    student.cpu()


def _whole_words(vocabulary: Vocabulary) -> list[str]:
    return [piece for piece in vocabulary.ids if piece.isascii() and piece.isalpha() and len(piece) > 2]
