"""The options of generated motion. Videos and live sessions share them."""

import secrets
from typing import Literal

from pydantic import Field

from talkface.pipelines.options.base import OptionSet

ExpressionName = Literal["neutral", "happy", "serious", "concerned"]

RANDOM_SEED_BITS = 31  # A seed of this size is exact in any programming language.


class SeedOptions(OptionSet):
    seed: int | None = Field(None, ge=0, lt=2**63, description="Repeats a result. Random if not given.")

    def choose_seed(self) -> int:
        return secrets.randbits(RANDOM_SEED_BITS) if self.seed is None else self.seed


class MotionOptions(OptionSet):
    liveliness: float = Field(
        1.0, ge=0, le=2, description="Head, eye and brow motion; 0 moves the mouth only."
    )
    expression: ExpressionName = Field(
        "neutral", description="The first expression, which a script's tags change. neutral is the photo's."
    )
