"""Writes out in words what eSpeak would misread in English. Each module reads one kind of text."""
