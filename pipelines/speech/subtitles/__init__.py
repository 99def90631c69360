"""Turns timed words into caption cues, and reads and writes subtitle files."""
