"""Decides which of many named people an embedding belongs to, if any."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.options.faces import IdentifyOptions

# The best candidate must be this much more similar than the next, or either name could be the right one.
MIN_MARGIN = 0.03


@dataclass(frozen=True)
class Candidate:
    """Someone in the gallery whose face it could be."""

    name: str
    similarity: float  # This is the similarity of their nearest embedding.


@dataclass(frozen=True)
class Identity:
    """The result of identifying one face."""

    name: str | None  # It is None if the face is unknown.
    candidates: list[Candidate]  # The most similar comes first. They need not reach the threshold.

    def to_dict(self) -> dict[str, Any]:
        """Returns the result, ready for JSON."""
        candidates = [{"name": one.name, "similarity": round(one.similarity, 4)} for one in self.candidates]
        return {"name": self.name, "candidates": candidates}


def name_key(name: str) -> str:
    """Returns the same text for spellings of a name that differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


class EmbeddingIndex:
    """An exact nearest-neighbour search over vectors [faces, length], each of which has a name."""

    def __init__(self, names: Sequence[str], vectors: Floats) -> None:
        keys = {name: name_key(name) for name in set(names)}
        # A stored gallery may spell one person in several ways. The first in sorted order stands for all.
        spellings = {keys[name]: name for name in sorted(keys, reverse=True)}
        labels = {key: label for label, key in enumerate(spellings)}
        self._labels = np.array([labels[keys[name]] for name in names], np.intp)
        self._names, self._vectors = list(spellings.values()), vectors
        self._squared_norms = np.einsum("ij,ij->i", vectors, vectors)

    def identify(self, embedding: Floats, recognizer: Recognizer, options: IdentifyOptions) -> Identity:
        """Returns the nearest people, and a name if the first is similar enough and clearly ahead."""
        if not self._names:
            return Identity(None, [])
        best = np.full(len(self._names), -np.inf, np.float32)
        np.maximum.at(best, self._labels, self._similarities(embedding.astype(np.float32), recognizer))
        count = min(max(options.candidates, 2), len(best))
        nearest = sorted(np.argpartition(best, -count)[-count:], key=lambda label: -best[label])
        first, *others = candidates = [Candidate(self._names[label], float(best[label])) for label in nearest]
        has_margin = not others or first.similarity - others[0].similarity >= MIN_MARGIN
        is_match = has_margin and first.similarity >= options.threshold_for(recognizer, len(self._vectors))
        return Identity(first.name if is_match else None, candidates[: options.candidates])

    def _similarities(self, embedding: Floats, recognizer: Recognizer) -> Floats:
        """Returns `Recognizer.similarity` with every vector, from one matrix product."""
        products = self._vectors @ embedding
        if recognizer.metric == "cosine":
            return products
        return 1 - np.sqrt(np.maximum(self._squared_norms - 2 * products + embedding @ embedding, 0))
