"""Turns lines of speech into caption cues, and reads and writes subtitle files."""
