"""Holds the Triton kernels for NVIDIA GPUs. No other package needs Triton."""
