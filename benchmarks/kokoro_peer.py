"""Speaks with the kokoro-onnx package for benchmarks/voices.py, which runs this in the peer's environment.

Each line of its input is a voice and a text in JSON. It saves the audio and prints the seconds taken.
"""

import json
import sys
import time

import numpy as np
import onnxruntime
from kokoro_onnx import Kokoro


def main(network: str, voices: str, output: str, threads: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    # Its threads spin while it works, which is the default, but they must not take the cores from our turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    peer = Kokoro.from_session(onnxruntime.InferenceSession(network, options), voices)
    for line in sys.stdin:
        voice, text = json.loads(line)
        start = time.perf_counter()
        samples, _ = peer.create(text, voice, lang="en-gb" if voice.startswith("b") else "en-us")
        seconds = time.perf_counter() - start
        np.save(output, samples)
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
