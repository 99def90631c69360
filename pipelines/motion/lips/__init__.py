"""Predicts lip motion from speech audio."""
