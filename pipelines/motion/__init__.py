"""Keypoint tracks and the motion made from them."""
