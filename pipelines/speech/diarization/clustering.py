"""Finds the speakers of a recording, by agglomerative clustering of short segments of its speech."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import scipy  # Its submodules are slow to import, and load only when they are first used.

from talkface.pipelines.arrays import Doubles, Floats, Integers
from talkface.pipelines.speech.diarization.encoder import Windows, mean_embedding

SEGMENT_SECONDS = 2.5  # Lines are clustered in segments of about this length.
MAX_SEGMENTS = 2000  # Clustering takes quadratic time, so a longer recording is sampled evenly.
MIN_SEGMENT_SECONDS = 1.0  # A shorter segment says too little about a voice to found a speaker.
# Clusters are joined while the mean cosine between their segments is above this. It is a little below the
# best value in tuning, because one speaker who becomes two is worse than two who become one.
MIN_SIMILARITY = 0.68
# A smaller cluster is more often a laugh, a shout or a noise than a speaker.
MIN_SPEAKER_SECONDS = 3.0
MIN_SPEAKER_SHARE = 0.01
MAX_OUTLIER_CLUSTERS = 20  # With a known number of speakers, up to this many small clusters are passed over.


def find_speakers(lines: Sequence[Windows], count: int | None) -> Floats:
    """Returns an embedding for each speaker. There are at most `count`, if it is given."""
    embeddings, seconds = _segments(lines)
    if len(embeddings) < 2:
        return embeddings
    tree = scipy.cluster.hierarchy.linkage(embeddings, "average", "cosine")
    if count:
        labels, speakers = _cut_into(tree, seconds, count)
    else:
        labels = scipy.cluster.hierarchy.fcluster(tree, 1 - MIN_SIMILARITY, "distance")
        speakers = _large_clusters(labels, seconds)
    return np.stack([mean_embedding(embeddings[labels == speaker]) for speaker in speakers])


def _segments(lines: Sequence[Windows]) -> tuple[Floats, Doubles]:
    """Returns the embedding and the length in seconds of each segment that is to be clustered."""
    segments = []
    for line in lines:
        if line.seconds:
            parts = np.array_split(line.embeddings, max(round(line.seconds / SEGMENT_SECONDS), 1))
            segments += [(mean_embedding(part), line.seconds / len(parts)) for part in parts]
    segments = [segment for segment in segments if segment[1] >= MIN_SEGMENT_SECONDS] or segments
    segments = segments[:: max(ceil(len(segments) / MAX_SEGMENTS), 1)]
    return np.array([embedding for embedding, _ in segments]), np.array([length for _, length in segments])


def _cut_into(tree: Doubles, seconds: Doubles, count: int) -> tuple[Integers, Integers]:
    """Returns each segment's cluster and the clusters that are speakers, for a known number of speakers.

    The tree is cut ever lower until it has that many large clusters, so that an outlier takes nobody's place.
    """
    for clusters in range(count, count + MAX_OUTLIER_CLUSTERS):
        labels = scipy.cluster.hierarchy.fcluster(tree, clusters, "maxclust")
        if len(speakers := _large_clusters(labels, seconds)) == count:
            return labels, speakers
    labels = scipy.cluster.hierarchy.fcluster(tree, count, "maxclust")
    return labels, np.unique(labels)


def _large_clusters(labels: Integers, seconds: Doubles) -> Integers:
    """Returns the clusters that have enough speech to be speakers, or else the largest."""
    totals = np.bincount(labels, seconds)
    enough = max(MIN_SPEAKER_SECONDS, MIN_SPEAKER_SHARE * totals.sum())
    return np.flatnonzero(totals >= min(enough, totals.max()))
