"""Holds the scripts that make the files in model_ckpts/, with one folder for each model.

`clips/` and `onnx_export.py` hold what several models share.
"""
