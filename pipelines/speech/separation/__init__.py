"""Removes speech from a soundtrack, and keeps its music, effects and room tone."""
