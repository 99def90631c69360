"""The checks and measurements that apply to every request."""
