"""Decoding and encoding: the only code that runs ffmpeg."""
