"""Which of many named people an embedding belongs to, if any."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.options.faces import IdentifyOptions

MIN_LEAD = 0.03  # in similarity, over the next person; with less, either name could be the right one


@dataclass(frozen=True)
class Candidate:
    name: str
    similarity: float  # of their most alike face


@dataclass(frozen=True)
class Identity:
    name: str | None  # None for "unknown"
    candidates: list[Candidate]  # the most alike first, however unlike

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        candidates = [
            {"name": each.name, "similarity": round(each.similarity, 4)} for each in self.candidates
        ]
        return {"name": self.name, "candidates": candidates}


def name_key(name: str) -> str:
    """Returns the same text for spellings of a name that differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


class EmbeddingIndex:
    """Vectors [faces, length], and whose each is. The search is exact."""

    def __init__(self, names: Sequence[str], vectors: Floats) -> None:
        keys = {name: name_key(name) for name in set(names)}
        # A stored gallery may spell one person in several ways. The first in sorted order stands for all.
        spellings = {keys[name]: name for name in sorted(keys, reverse=True)}
        numbers = {key: number for number, key in enumerate(spellings)}
        self._people = np.array([numbers[keys[name]] for name in names], np.intp)
        self._names, self._vectors = list(spellings.values()), vectors
        self._squares = np.einsum("ij,ij->i", vectors, vectors)

    def identify(self, embedding: Floats, recognizer: Recognizer, options: IdentifyOptions) -> Identity:
        if not self._names:
            return Identity(None, [])
        best = np.full(len(self._names), -np.inf, np.float32)
        np.maximum.at(best, self._people, self._similarities(embedding.astype(np.float32), recognizer))
        count = min(max(options.candidates, 2), len(best))
        nearest = sorted(np.argpartition(best, -count)[-count:], key=lambda person: -best[person])
        first, *others = candidates = [Candidate(self._names[each], float(best[each])) for each in nearest]
        leads = not others or first.similarity - others[0].similarity >= MIN_LEAD
        is_sure = leads and first.similarity >= options.threshold_for(recognizer, len(self._vectors))
        return Identity(first.name if is_sure else None, candidates[: options.candidates])

    def _similarities(self, embedding: Floats, recognizer: Recognizer) -> Floats:
        """`Recognizer.similarity` with each vector, from one product."""
        products = self._vectors @ embedding
        if recognizer.metric == "cosine":
            return products
        return 1 - np.sqrt(np.maximum(self._squares - 2 * products + embedding @ embedding, 0))
