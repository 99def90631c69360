"""Builds a faceset: the folder of aligned face crops, masks and alignments that `extract` writes.

This package must not be called `extract`, or it would hide the function `talkface.pipelines.extract`.
"""
