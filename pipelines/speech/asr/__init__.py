"""Transcribes recorded speech."""
