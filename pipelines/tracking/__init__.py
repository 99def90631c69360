"""Finds the shots, face tracks and people of a video, for dubs, driving videos and searches."""
