"""Fits the linear model of lip shapes."""
