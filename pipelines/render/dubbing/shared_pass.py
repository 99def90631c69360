"""Lets several pieces of work read the frames that each wants from one pass over a video."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

from talkface.pipelines.media.video.yuv import Frame

T = TypeVar("T")

ReadFrames = Callable[[Sequence[int]], Generator[Frame]]  # It takes the frames' indices, in rising order.


def share_pass(read: ReadFrames, works: Sequence[Callable[[ReadFrames], T]]) -> list[T]:
    """Runs each work on its own thread, with a function like `read`, and returns their results.

    Once all of them wait for frames or have ended, `read` is called on this thread for all that they want.
    """
    readers = [_Reader() for _ in works]
    with ThreadPoolExecutor(len(works)) as pool:
        futures = [pool.submit(reader.run, work) for reader, work in zip(readers, works)]
        try:
            wanted = {reader: reader.requests.get() for reader in readers}
            while indices := sorted({index for rest in wanted.values() for index in rest}):
                with closing(read(indices)) as frames:
                    for index, frame in zip(indices, frames, strict=True):
                        for reader in readers:
                            while wanted[reader] and wanted[reader][0] == index:
                                reader.frames.put(frame)
                                wanted[reader] = reader.requests.get()
        finally:
            for reader in readers:
                reader.frames.put(None)
    return [future.result() for future in futures]


class _Reader:
    """Passes frames to one work. It asks for each when it has finished with the last, so none pile up."""

    def __init__(self) -> None:
        self.requests: SimpleQueue[Sequence[int]] = SimpleQueue()  # Each is what it still wants, if anything.
        self.frames: SimpleQueue[Frame | None] = SimpleQueue()  # None means that the pass has failed.

    def run(self, work: Callable[[ReadFrames], T]) -> T:
        try:
            return work(self._read)
        finally:
            self.requests.put(())

    def _read(self, indices: Sequence[int]) -> Generator[Frame]:
        for done in range(len(indices)):
            self.requests.put(indices[done:])
            if (frame := self.frames.get()) is None:
                raise CancelledError
            yield frame
