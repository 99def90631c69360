"""Gives footage new lip motion, using the speaker's own mouths."""
