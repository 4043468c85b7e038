"""The teacher: a pretrained encoder trained as a masked language model over temporal tuples.

    [CLS] i [M] played basketball [SEP] [M] [duration] [hours]

An example hides its value (60%), its dimension (10%) or most of its event's words (30%), so the
model learns P(value | event) and P(event | value) together. A hidden value is scored by soft
cross-entropy, which gives neighbouring labels part of the credit.

Departures from the paper: dimensions and values have embeddings and heads of their own, because
MiniLM has no language-model head to borrow; label weights set how often a tuple is drawn, which is
the same loss in expectation and wastes no pass on a light example; and word embeddings stay frozen,
so that words which training never met keep their place beside those it did.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.tacolm.examples import Curriculum, Example
from edge_ne.trainer.tacolm.labels import LABELS, SPANS
from edge_ne.trainer.tacolm.training import (
    Report,
    Schedule,
    best_device,
    by_length,
    fit,
    load_encoder,
    padded,
    read_checkpoint,
    restore_weights,
)

Event = tuple[Sequence[str], int]
"""Words, and the position of the verb among them."""

CHECKPOINT = "teacher.safetensors"
_VALUE_SHARE, _DIMENSION_SHARE = 0.6, 0.1
_EVENT_WORD_SHARE = 0.6
# Guessing words among 30,000 costs several times what a value does, and would drown it out.
_SIDE_TASK_WEIGHT = 0.1
_DIMENSIONS = list(LABELS)


class Masked(NamedTuple):
    tokens: list[int]
    hidden: dict[int, int]
    """The true token at each masked position, unless it is the value that is masked."""


class Teacher(nn.Module):
    def __init__(self, encoder_name: str) -> None:
        super().__init__()
        self.encoder_name = encoder_name
        self.encoder, self.vocabulary = load_encoder(encoder_name)
        words = self.encoder.get_input_embeddings().requires_grad_(False).weight
        self.word_count, width = words.shape
        # The marker, the dimensions and the values follow the words, and start from their own names' meaning.
        names = ["*", *_DIMENSIONS, *(label for labels in LABELS.values() for label in labels)]
        meanings = [words[self.vocabulary.split(name.split("_"))].mean(0) for name in names]
        self.temporal_tokens = nn.Parameter(torch.stack(meanings))
        self.value_head = nn.Linear(width, len(names) - 1 - len(_DIMENSIONS))
        self.token_head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        nn.init.zeros_(self.value_head.weight)

    @classmethod
    def load(cls, folder: Path) -> "Teacher":
        if not (folder / CHECKPOINT).is_file():
            raise EdgeNeError(f"{folder} holds no teacher: train one with `edge-ne teach`")
        tensors, notes = read_checkpoint(folder / CHECKPOINT)
        teacher = cls(notes["encoder"])
        restore_weights(teacher, tensors)
        return teacher.to(best_device())

    def forward(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        """The encoder's state at each token."""
        tokens = padded(sequences, self.vocabulary.pad, self)
        tokens = tokens.masked_fill(tokens == self.vocabulary.marker, self.word_count)
        embedded = torch.where(
            (tokens >= self.word_count)[..., None],
            nn.functional.embedding((tokens - self.word_count).clamp(min=0), self.temporal_tokens),
            self.encoder.get_input_embeddings()(tokens.clamp(max=self.word_count - 1)),
        )
        states: Tensor = self.encoder(inputs_embeds=embedded, attention_mask=tokens != self.vocabulary.pad)[0]
        return states

    def sequence(self, event: Event, dimension: str, label: str | None = None) -> list[int]:
        """An example's tokens. Without a label, the value is masked."""
        first_dimension = self.word_count + 1
        first_value = first_dimension + len(_DIMENSIONS) + SPANS[dimension].start
        value = self.vocabulary.mask if label is None else first_value + LABELS[dimension].index(label)
        question = [self.vocabulary.marker, first_dimension + _DIMENSIONS.index(dimension), value]
        return self.vocabulary.encode(*event) + question

    def mask(self, example: Example, rng: random.Random) -> Masked:
        event, kind = (example.words, example.verb_index), rng.random()
        if example.label is None or kind < _VALUE_SHARE:
            return Masked(self.sequence(event, example.dimension), {})
        tokens = self.sequence(event, example.dimension, example.label)
        if kind < _VALUE_SHARE + _DIMENSION_SHARE:
            positions = [len(tokens) - 2]
        else:
            words = [at for at in range(1, len(tokens) - 4) if tokens[at] != self.vocabulary.marker]
            positions = rng.sample(words, round(_EVENT_WORD_SHARE * len(words))) or [len(tokens) - 2]
        shown = [self.vocabulary.mask if at in positions else token for at, token in enumerate(tokens)]
        return Masked(shown, {at: tokens[at] for at in positions})

    def loss(self, examples: Sequence[Example], masked: Sequence[Masked]) -> Tensor:
        """Summed over the examples."""
        states = self([each.tokens for each in masked])
        values = self._value_logits(states, [each.tokens for each in masked])
        total: Tensor = states.new_zeros(())
        for logits, example, each in zip(values, examples, masked, strict=True):
            if not each.hidden:
                total = total - logits[SPANS[example.dimension]].log_softmax(0) @ states.new_tensor(
                    example.target
                )
        hidden = [
            (row, at, token, 1 / len(each.hidden))
            for row, each in enumerate(masked)
            for at, token in each.hidden.items()
        ]
        if hidden:
            rows, positions, tokens, shares = map(list, zip(*hidden, strict=True))
            guesses = self.token_head(states[rows, positions])
            tables = (self.encoder.get_input_embeddings().weight, self.temporal_tokens)
            logits = torch.cat([guesses @ table.T for table in tables], dim=1)
            misses = nn.functional.cross_entropy(
                logits, torch.tensor(tokens).to(states.device), reduction="none"
            )
            total = total + _SIDE_TASK_WEIGHT * misses @ states.new_tensor(shares)
        return total

    def predict(self, events: Sequence[Event], dimension: str) -> Floats:
        """For each event, the probability of each of the dimension's labels."""
        return self.consider(events, dimension)[0]

    @torch.inference_mode()
    def consider(self, events: Sequence[Event], dimension: str) -> tuple[Floats, Floats]:
        """For each event, the labels' probabilities and its gist: the mean state of its own tokens."""
        sequences = [self.sequence(event, dimension) for event in events]
        answers = np.zeros((len(events), len(LABELS[dimension])))
        gists = np.zeros((len(events), self.value_head.in_features), np.float32)
        for group in by_length(sequences, 64):
            batch = [sequences[position] for position in group]
            states = self(batch)
            answers[group] = self._value_logits(states, batch)[:, SPANS[dimension]].softmax(1).cpu().numpy()
            means = [own[1 : len(tokens) - 4].mean(0) for own, tokens in zip(states, batch, strict=True)]
            gists[group] = torch.stack(means).cpu().numpy()
        return answers, gists

    def _value_logits(self, states: Tensor, sequences: Sequence[Sequence[int]]) -> Tensor:
        last = [len(sequence) - 1 for sequence in sequences]
        logits: Tensor = self.value_head(states[list(range(len(last))), last])
        return logits


def default_encoder() -> str:
    on_gpu = best_device().type == "cuda"
    return "google-bert/bert-base-uncased" if on_gpu else "sentence-transformers/all-MiniLM-L6-v2"


def teach(curriculum: Curriculum, encoder: str, folder: Path, schedule: Schedule, report: Report) -> Teacher:
    """Train a teacher into a folder, or go on with the run that is there."""
    torch.manual_seed(schedule.seed)
    teacher = Teacher(encoder).to(best_device())

    def losses(rng: random.Random) -> Iterator[Tensor]:
        examples = [curriculum.draw(rng) for _ in range(schedule.batch)]
        masked = [teacher.mask(example, rng) for example in examples]
        for group in by_length([each.tokens for each in masked], -(-schedule.batch // 2)):
            yield teacher.loss([examples[at] for at in group], [masked[at] for at in group]) / schedule.batch

    notes = {"encoder": encoder, "data": f"{len(curriculum.tuples)} tuples and {len(curriculum.rows)} rows"}
    fit(teacher, losses, schedule, report, folder / CHECKPOINT, notes)
    return teacher
