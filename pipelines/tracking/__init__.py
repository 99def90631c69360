"""The first pass over a video, which finds its shots, its face tracks and its people."""
