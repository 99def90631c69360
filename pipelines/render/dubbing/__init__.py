"""Plans and renders a dub. Start reading at `subject.py`."""
