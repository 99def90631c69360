"""Decodes and encodes pictures, audio and video. No other package runs ffmpeg."""
