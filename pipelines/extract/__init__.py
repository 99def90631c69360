"""Holds the parts of `talkface extract`, which saves aligned face crops and their masks."""
