"""TacoLM's view of an event: uncased word pieces around a marked verb.

The splitting is BERT's, longest piece first. It is written out here because the `tokenizers`
package would bring a model hub's client onto every device; a test holds the two to the same answers.
"""

import json
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.tacolm.names import plain_letters

MARKER = "[unused0]"
WORDS_BEFORE, WORDS_AFTER = 6, 9
MOST_PIECES_A_SIDE = 20
_LONGEST_WORD = 40
_WORD_OR_SIGN = re.compile(r"[^\W_]+|\S")


def _hash(piece: str) -> int:
    """Strings of different widths that have the same bytes in memory would hash alike."""
    return hash(piece.encode(errors="surrogatepass"))


class _Places(Mapping[str, int]):
    """Each piece's place, found by its hash. A dict of 30,000 would take 3 MB more."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._pieces = json.dumps(list(pieces))
        self._places = array("i", sorted(range(len(pieces)), key=lambda place: _hash(pieces[place])))
        self._hashes = array("q", (_hash(pieces[place]) for place in self._places))

    def __getitem__(self, piece: str) -> int:
        at = bisect_left(self._hashes, _hash(piece))
        if at == len(self) or self._hashes[at] != _hash(piece):
            raise KeyError(piece)
        return self._places[at]

    def __iter__(self) -> Iterator[str]:
        yield from json.loads(self._pieces)

    def __len__(self) -> int:
        return len(self._places)


class Vocabulary:
    def __init__(self, pieces: Sequence[str]) -> None:
        self.ids = _Places(pieces)
        try:
            self.pad, self.unknown, self.start, self.separator, self.mask, self.marker = (
                self.ids[piece] for piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", MARKER)
            )
        except KeyError as missing:
            raise EdgeNeError(f"the vocabulary lacks {missing}: use an uncased BERT-style encoder") from None

    def split(self, words: Sequence[str]) -> list[int]:
        text = plain_letters(" ".join(words)).lower().replace("’", "'")
        return [piece for word in _WORD_OR_SIGN.findall(text) for piece in self._split_word(word)]

    def encode(self, words: Sequence[str], verb_index: int = 0) -> list[int]:
        """`[CLS] words marker verb words [SEP]`. A bare name has its marker in front."""
        before = self.split(words[max(0, verb_index - WORDS_BEFORE) : verb_index])[-MOST_PIECES_A_SIDE:]
        after = self.split(words[verb_index : verb_index + 1 + WORDS_AFTER])[:MOST_PIECES_A_SIDE]
        return [self.start, *before, self.marker, *after, self.separator]

    def _split_word(self, word: str) -> list[int]:
        if len(word) > _LONGEST_WORD:
            return [self.unknown]
        pieces: list[int] = []
        while word:
            prefix = "##" if pieces else ""
            size = next((size for size in range(len(word), 0, -1) if prefix + word[:size] in self.ids), 0)
            if not size:
                return [self.unknown]
            pieces.append(self.ids[prefix + word[:size]])
            word = word[size:]
        return pieces
