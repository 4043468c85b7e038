"""Fine-tuning on a two-way question about a verb, which shows what temporal training gave an encoder."""

import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from edge_ne.trainer.tacolm.teacher import Event, Teacher
from edge_ne.trainer.tacolm.training import Schedule, best_device, fit


class _Classifier(nn.Module):
    """A new head on the verb's own state. The teacher's duration head takes no part."""

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.encoder = teacher
        self.head = nn.Linear(teacher.value_head.in_features, 2)

    def forward(self, events: Sequence[Event]) -> Tensor:
        vocabulary = self.encoder.vocabulary
        sequences = [vocabulary.encode(*event) for event in events]
        verbs = [sequence.index(vocabulary.marker) + 1 for sequence in sequences]
        logits: Tensor = self.head(self.encoder(sequences)[list(range(len(events))), verbs])
        return logits


def finetune_and_answer(
    teacher: Teacher, train: Sequence[tuple[Event, int]], test: Sequence[Event], schedule: Schedule
) -> list[int]:
    """Train on labelled events, changing `teacher`, and label the test events."""
    torch.manual_seed(schedule.seed)
    classifier = _Classifier(teacher).to(best_device())

    def losses(rng: random.Random) -> Iterator[Tensor]:
        events, labels = zip(*rng.choices(train, k=schedule.batch), strict=True)
        logits = classifier(events)
        yield nn.functional.cross_entropy(logits, torch.tensor(labels, device=logits.device))

    fit(classifier, losses, schedule, report=lambda _: None)
    with torch.inference_mode():
        parts = [classifier(test[start : start + 64]).argmax(1) for start in range(0, len(test), 64)]
    return torch.cat(parts).tolist()
