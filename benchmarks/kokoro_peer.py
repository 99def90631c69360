"""Speaks with the kokoro-onnx package for benchmarks/voices.py, which runs this in the peer's environment.

Each line of its input is a voice and a sentence in JSON. It saves the audio and prints the time taken.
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
    # Waiting threads would otherwise spin, which would count against the peer as CPU time.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    peer = Kokoro.from_session(onnxruntime.InferenceSession(network, options), voices)
    for line in sys.stdin:
        voice, sentence = json.loads(line)
        wall, cpu = time.perf_counter(), time.process_time()
        samples, _ = peer.create(sentence, voice, lang="en-gb" if voice.startswith("b") else "en-us")
        times = time.perf_counter() - wall, time.process_time() - cpu
        np.save(output, samples)
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
