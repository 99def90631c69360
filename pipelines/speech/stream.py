"""Buffers speech that arrives while it is being played, and divides it among video frames."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.errors import InputError, LimitError
from talkface.pipelines.options.motion import ExpressionName

MAX_WAITING_SECONDS = 300
PCM16_BYTES = 2


@dataclass(frozen=True, eq=False)
class AudioFrame:
    """The audio that goes with one video frame."""

    audio: Pcm16  # It is all speech or all zeros, except that a turn's last frame is padded with zeros.
    speaking: bool
    ends_turn: bool = False
    expression: ExpressionName | None = None  # An expression that was pushed with the audio starts here.


class SpeechStream:
    """A queue of audio that is waiting to be played. Each turn starts on a frame of its own."""

    def __init__(self, sample_rate: int, fps: float) -> None:
        self._rate, self._frame_samples = sample_rate, sample_rate / fps
        self._frames_taken = 0
        self.clear()

    def clear(self) -> None:
        self._turns = deque([bytearray()])  # All but the last have ended.
        self.in_turn = False  # It is true while more audio is expected.
        self._samples_pushed = self._samples_taken = 0
        # Each of these starts when its number of samples has been taken.
        self._expressions: dict[int, ExpressionName] = {}

    @property
    def seconds(self) -> float:
        """Returns the length of the waiting audio, with a frame of padding for each turn that has ended."""
        samples = sum(map(len, self._turns)) / PCM16_BYTES + (len(self._turns) - 1) * self._frame_samples
        return samples / self._rate

    def push(self, samples: Pcm16, expression: ExpressionName | None = None) -> None:
        if not isinstance(samples, np.ndarray) or samples.dtype != np.int16 or samples.ndim != 1:
            raise InputError("Live sound must be mono: a one-dimensional NumPy array of int16.")
        if self.seconds + len(samples) / self._rate > MAX_WAITING_SECONDS:
            raise LimitError(
                f"At most {MAX_WAITING_SECONDS} seconds of sound may wait to be spoken. Send the rest later."
            )
        if expression:
            self._expressions[self._samples_pushed] = expression
        self._samples_pushed += len(samples)
        self._turns[-1] += samples.tobytes()
        self.in_turn |= bool(len(samples))

    def end_turn(self) -> None:
        if self.in_turn:
            self._turns.append(bytearray())
        self.in_turn = False

    @property
    def ready(self) -> bool:
        """Returns whether all of the next frame's audio has arrived."""
        return len(self._turns) > 1 or len(self._turns[0]) >= PCM16_BYTES * self._next_frame_samples

    def peek(self, seconds: float) -> tuple[Pcm16, bool]:
        """Returns up to `seconds` of the current turn's next audio, and whether the turn ends with it."""
        upcoming = self._turns[0][: PCM16_BYTES * round(seconds * self._rate)]
        ends_turn = len(self._turns) > 1 and len(upcoming) == len(self._turns[0])
        return np.frombuffer(upcoming, np.int16), ends_turn

    def take(self) -> AudioFrame:
        """Removes and returns the next frame's audio, which is silence unless it is `ready`."""
        audio, turn = np.zeros(self._next_frame_samples, np.int16), self._turns[0]
        speech = np.frombuffer(turn[: audio.nbytes] if self.ready else b"", np.int16)
        audio[: len(speech)] = speech
        del turn[: speech.nbytes]
        if ends_turn := len(self._turns) > 1 and not turn:
            self._turns.popleft()
        self._frames_taken += 1
        self._samples_taken += len(speech)
        expression = None
        while self._expressions and (start := next(iter(self._expressions))) <= self._samples_taken:
            expression = self._expressions.pop(start)
        return AudioFrame(audio, bool(len(speech)), ends_turn, expression)

    @property
    def _next_frame_samples(self) -> int:
        """Returns the next frame's length, which varies if a frame is not a whole number of samples."""
        start = round(self._frames_taken * self._frame_samples)
        return round((self._frames_taken + 1) * self._frame_samples) - start
