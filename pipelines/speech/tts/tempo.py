"""Changes the tempo of a sentence in this process, which is quicker than starting ffmpeg for each one."""

from fractions import Fraction

import av
import numpy as np

from talkface.pipelines.arrays import Pcm16

FLUSH_SECONDS = 0.25  # So much silence pushes the end of the speech out of the filter.


def time_stretch(samples: Pcm16, sample_rate: int, speed: float) -> Pcm16:
    """Returns mono audio at exactly `speed` times its tempo, and at the same pitch."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(
        sample_rate=sample_rate, format="s16", layout="mono", time_base=Fraction(1, sample_rate)
    )
    graph.link_nodes(source, graph.add("atempo", str(speed)), graph.add("abuffersink")).configure()
    padded = np.pad(samples, (0, round(FLUSH_SECONDS * sample_rate)))
    frame = av.AudioFrame.from_ndarray(padded[None], "s16", "mono")
    frame.sample_rate = sample_rate
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except EOFError:
            return np.concatenate(parts)[: round(len(samples) / speed)]
