"""Trains the separator, which removes speech from a soundtrack and keeps the music and other sound."""
