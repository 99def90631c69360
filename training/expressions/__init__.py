"""Learns the shapes of the named expressions from real faces."""
