"""Turns recordings and scripts into speech audio and timed lines, and those lines into captions."""
