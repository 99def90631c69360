"""Holds the networks that detect, measure and recognise faces, and the code that loads them."""
