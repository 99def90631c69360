"""Many videos from one manifest."""
