"""The student: a small encoder that answers every dimension in one pass, distilled from the teacher.

The teacher needs a pass for each question, so it labels a fixed pool of lessons once. The pool has
mined sentences, their bare names, and single words from the whole vocabulary, which carry the
teacher's sense of what is alike over to words that no table has. Table rows are taught directly.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainer.tacolm.examples import Curriculum
from trainer.tacolm.labels import PRIOR_DIMENSIONS, PRIOR_LABEL_COUNT, SPANS, Floats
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


class Student(nn.Module):
    def __init__(self, encoder_name: str) -> None:
        super().__init__()
        self.encoder, self.vocabulary = load_encoder(encoder_name)
        self.head = nn.Linear(2 * self.encoder.config.hidden_size, PRIOR_LABEL_COUNT)
        nn.init.zeros_(self.head.weight)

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
    """Draw events and have the teacher answer for them, each distinct question once."""
    rng = random.Random(seed)
    words = _whole_words(teacher.vocabulary)
    questions: list[tuple[tuple[tuple[str, ...], int], list[str]]] = []
    for _ in range(count):
        mined, kind = curriculum.draw_tuple(rng), rng.random()
        dimension = mined.dimension if mined.dimension in PRIOR_DIMENSIONS else "duration"
        if kind < _SENTENCE_SHARE:
            questions.append(((mined.words, mined.verb_index), [dimension]))
        else:
            name = mined.name if kind < _SENTENCE_SHARE + _BARE_NAME_SHARE else rng.choice(words)
            questions.append(((tuple(name.split()), 0), ["hour_of_day", dimension]))
    asked = defaultdict(set)
    for event, dimensions in questions:
        for dimension in dimensions:
            asked[dimension].add(event)
    answers = {}
    for dimension, distinct in asked.items():
        report(f"asking the teacher about {dimension} for {len(distinct):,} events")
        events = sorted(distinct)
        answers[dimension] = dict(zip(events, teacher.predict(events, dimension), strict=True))
    return [
        Lesson(*event, {dimension: answers[dimension][event] for dimension in dimensions})
        for event, dimensions in questions
    ]


def distil(
    lessons: Sequence[Lesson], curriculum: Curriculum, encoder: str, schedule: Schedule, report: Report
) -> Student:
    torch.manual_seed(schedule.seed)
    student = Student(encoder).to(best_device())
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
    return student.cpu().eval()


def _whole_words(vocabulary: Vocabulary) -> list[str]:
    return [piece for piece in vocabulary.ids if piece.isascii() and piece.isalpha() and len(piece) > 2]
