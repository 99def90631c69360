"""Describes the poses and expressions that an engine can start from."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class FaceLimits:
    """The most that an engine accepts of each, as the mesh measures it. A portrait past one is refused."""

    yaw_degrees: float = inf  # The mesh reads a large turn as less than it is.
    roll_degrees: float = inf
    lip_gap_cm: float = inf


UPRIGHT_ONLY = FaceLimits(roll_degrees=70)
