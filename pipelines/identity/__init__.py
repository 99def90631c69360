"""Stores named people's embeddings, and identifies faces among them."""
