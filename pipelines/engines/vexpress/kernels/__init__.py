"""Triton kernels for NVIDIA GPUs. Nothing else needs Triton."""
