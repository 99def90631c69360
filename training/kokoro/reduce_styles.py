"""Reduces the voice files of Kokoro's makers to the table that talkface bundles.

Run `npm pack kokoro-js@1.2.1`, and then `python -m training.kokoro.reduce_styles kokoro-js-1.2.1.tgz`.
"""

import argparse
import tarfile
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.speech.tts.kokoro_styles import (
    MAX_PHONEMES,
    STYLE_LENGTHS,
    STYLES_PATH,
    VOICE_NAMES,
    style_vector,
)

PACKAGE_SHA256 = "1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860"


def read_voices(package: Path) -> dict[str, Floats]:
    """Returns each voice's styles as [510, 256]. An input of n phonemes takes row n - 1."""
    if file_digest(package) != PACKAGE_SHA256:
        raise SystemExit(f"{package} is not the package of kokoro-js 1.2.1.")
    voices = {}
    with tarfile.open(package) as archive:
        for member in archive:
            if (name := Path(member.name).stem) in VOICE_NAMES and (file := archive.extractfile(member)):
                voices[name] = np.frombuffer(file.read(), "<f4").reshape(MAX_PHONEMES, -1)
    return voices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    voices = read_voices(parser.parse_args().package)
    table = {name: styles[STYLE_LENGTHS - 1].astype(np.float16) for name, styles in voices.items()}
    np.savez_compressed(STYLES_PATH, allow_pickle=False, **table)
    errors = [
        np.linalg.norm(style_vector(name, count) - style) / np.linalg.norm(style)
        for name, styles in voices.items()
        for count, style in enumerate(styles, 1)
    ]
    print(
        f"{len(table)} voices with {len(STYLE_LENGTHS)} styles each, in {STYLES_PATH.stat().st_size:,} bytes."
    )
    print(f"The styles' relative error is {np.mean(errors):.2%} on average, and at most {max(errors):.2%}.")


if __name__ == "__main__":
    main()
