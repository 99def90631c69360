"""On PYTHONPATH, this gives every process a device fault, which the file that $FAULT names can switch on.

"always" fails every render, as a lost GPU does. "jobs" fails them all but the worker's own trial.
"""

import os
from pathlib import Path

from talkface.pipelines import animation

real_animate = animation.animate


def animate(**arguments):
    fault = Path(os.environ["FAULT"]).read_text()
    if fault == "always" or (fault == "jobs" and arguments["portrait"].name != "example.jpg"):
        raise RuntimeError("CUDA error: unspecified launch failure")
    return real_animate(**arguments)


animation.animate = animate
