"""Speech that arrives while it is being spoken, cut into frames."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import InputError, LimitError

MAX_WAITING_SECONDS = 300


@dataclass(frozen=True, eq=False)
class AudioFrame:
    audio: Floats  # int16: speech, which only a turn's last frame pads with zeros; or else zeros
    speaking: bool
    ends_turn: bool = False


class SpeechStream:
    """Sound that waits to be spoken. Each turn starts on a frame of its own."""

    def __init__(self, sample_rate: int, fps: float) -> None:
        self._rate, self._frame_samples = sample_rate, sample_rate / fps
        self._frames = 0  # taken so far
        self.clear()

    def clear(self) -> None:
        self._turns = deque([bytearray()])  # all but the last have ended
        self.in_turn = False  # whether more sound is expected

    @property
    def seconds(self) -> float:
        """Of sound that waits. The end of a turn may take a frame."""
        samples = sum(map(len, self._turns)) / 2 + (len(self._turns) - 1) * self._frame_samples
        return samples / self._rate

    def push(self, samples: Floats) -> None:
        if not isinstance(samples, np.ndarray) or samples.dtype != np.int16 or samples.ndim != 1:
            raise InputError("Live sound must be mono: a one-dimensional NumPy array of int16.")
        if self.seconds + len(samples) / self._rate > MAX_WAITING_SECONDS:
            raise LimitError(
                f"At most {MAX_WAITING_SECONDS} seconds of sound may wait to be spoken. Send the rest later."
            )
        self._turns[-1] += samples.tobytes()
        self.in_turn |= bool(len(samples))

    def end_turn(self) -> None:
        if self.in_turn:
            self._turns.append(bytearray())
        self.in_turn = False

    @property
    def ready(self) -> bool:
        """Whether the next frame need wait for no more sound."""
        return len(self._turns) > 1 or len(self._turns[0]) >= 2 * self._next_samples

    def peek(self, seconds: float) -> tuple[Floats, bool]:
        """The current turn's next sound, up to so much, and whether the turn ends with it."""
        coming = self._turns[0][: 2 * round(seconds * self._rate)]
        return np.frombuffer(coming, np.int16), len(self._turns) > 1 and len(coming) == len(self._turns[0])

    def take(self) -> AudioFrame:
        """The next frame's sound, which is silence unless it is `ready`."""
        audio, turn = np.zeros(self._next_samples, np.int16), self._turns[0]
        speech = np.frombuffer(turn[: audio.nbytes] if self.ready else b"", np.int16)
        audio[: len(speech)] = speech
        del turn[: speech.nbytes]
        if ends_turn := len(self._turns) > 1 and not turn:
            self._turns.popleft()
        self._frames += 1
        return AudioFrame(audio, bool(len(speech)), ends_turn)

    @property
    def _next_samples(self) -> int:
        return round((self._frames + 1) * self._frame_samples) - round(self._frames * self._frame_samples)
