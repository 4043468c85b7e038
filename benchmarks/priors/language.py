"""TacoLM's intrinsic test sets, and TimeBank after fine-tuning."""

from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from edge_ne.benchmarks.priors.figures import Estimate, read_lines
from edge_ne.trainer.tacolm.evaluate import Predict, constant_misses, misses
from edge_ne.trainer.tacolm.labels import PRIOR_DIMENSIONS
from edge_ne.trainer.tacolm.tuples import TemporalTuple

_TEST_SETS = {"RealNews": "realnews.jsonl", "UDS-T": "udst.jsonl"}
_TIMEBANK_STEPS, _TIMEBANK_BATCH, _TIMEBANK_RATE = 120, 32, 5e-5  # three epochs, as BERT's authors advise
_TIMEBANK_SEEDS = 2


class _Question(msgspec.Struct):
    words: tuple[str, ...]
    verb_index: int
    dimension: str
    label: str


class Distance(msgspec.Struct):
    """Mean distance in label steps, by model. `constant` is the best single label for this very set."""

    test_set: str
    dimension: str
    examples: int
    by_model: dict[str, Estimate]


class Accuracy(msgspec.Struct):
    """The share of test events put on the right side of a day, averaged over seeds."""

    model: str
    accuracy: Estimate
    by_seed: list[float]


def read_questions(path: Path) -> list[TemporalTuple]:
    return [
        TemporalTuple(
            each.words, each.verb_index, each.dimension.replace("day_of_week", "weekday"), each.label
        )
        for each in read_lines(path, _Question)
    ]


def measure_distances(folder: Path, models: dict[str, Predict]) -> list[Distance]:
    rows = []
    for test_set, file in _TEST_SETS.items():
        questions = read_questions(folder / file)
        for dimension in PRIOR_DIMENSIONS:
            if len(constant := constant_misses(questions, dimension)):
                found = {name: misses(predict, questions, dimension) for name, predict in models.items()}
                by_model = {
                    name: Estimate.of(each) for name, each in (found | {"constant": constant}).items()
                }
                rows.append(Distance(test_set, dimension, len(constant), by_model))
    return rows


def measure_timebank(folder: Path, teacher_folder: Path) -> list[Accuracy]:
    from edge_ne.trainer.tacolm.finetune import finetune_and_answer
    from edge_ne.trainer.tacolm.teacher import Teacher
    from edge_ne.trainer.tacolm.training import Schedule

    train = _read_timebank(folder / "timebank_train.tsv")
    events, labels = zip(*_read_timebank(folder / "timebank_test.tsv"), strict=True)
    encoder = Teacher.load(teacher_folder).encoder_name
    starts = {"teacher": partial(Teacher.load, teacher_folder), "plain encoder": partial(Teacher, encoder)}
    schedules = [
        Schedule(_TIMEBANK_STEPS, _TIMEBANK_BATCH, _TIMEBANK_RATE, seed) for seed in range(_TIMEBANK_SEEDS)
    ]
    answers = {
        name: [finetune_and_answer(start(), train, events, schedule) for schedule in schedules]
        for name, start in starts.items()
    }
    answers["commonest label"] = [[int(np.bincount([label for _, label in train]).argmax())] * len(events)]
    right = {name: np.equal(runs, labels) for name, runs in answers.items()}
    return [Accuracy(name, Estimate.of(runs.mean(0)), runs.mean(1).tolist()) for name, runs in right.items()]


def _read_timebank(path: Path) -> list[tuple[tuple[list[str], int], int]]:
    """Each line has word pieces, the position of the verb among those, two unused columns and the label."""
    examples = []
    for line in path.read_text(encoding="utf-8").splitlines():
        pieces, position, _, _, label = line.split("\t")
        verb_index = sum(not piece.startswith("##") for piece in pieces.split()[: int(position) + 1]) - 1
        examples.append(((pieces.replace(" ##", "").split(), verb_index), int(label)))
    return examples
