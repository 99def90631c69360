"""Runs neural networks on ONNX Runtime or PyTorch."""
