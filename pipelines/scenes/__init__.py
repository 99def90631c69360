"""Reads the source of a presentation, which is a deck, a Markdown file or a recording, as scenes."""
