"""Measures videos made from scripts: the voice's intelligibility, its word times, and the jobs' speed."""

import json
import re
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import EXAMPLES, PORTRAIT
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.options.speech import DEFAULT_VOICE, SpeechOptions
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.asr.transcription import transcribe
from talkface.pipelines.speech.lines import Word
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.tts.narration import plan_narration

app = typer.Typer()

LESSON = (EXAMPLES / "lesson.txt").read_text("utf-8")
LESSON_SECONDS = 53  # The default voice takes about this long to read it.
NOTICES = """Prof. Miller and Mrs. Green will see you at 4:45 p.m. on June 3, 1998.

The ticket costs $18.75, and the programme is £4. Last year we raised $2 million.

“Wait…” said Mr. Clark (our guide). The shop on Baker St. opens at 10 a.m.

Sales rose by 15% in 2023. We walked 12 km, and carried 3 kg of food [mostly bread].
"""
TEXTS = {"lesson": LESSON, "notices": NOTICES}


@app.command()
def accuracy(voice: str = DEFAULT_VOICE, speed: float = 1, texts: list[str] | None = None) -> None:
    """Prints Whisper's word error rate on the voice, and compares the voice's word times with wav2vec2's."""
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    normalise = EnglishTextNormalizer({"programme": "program", "kilometers": "km", "kilograms": "kg"})
    options = SpeechOptions.parse({"voice": voice, "speed": speed})
    for name in texts or TEXTS:
        text = TEXTS[name]
        with plan_narration(text, options, Context()).open(Context()) as speech:
            recognized = " ".join(line.text for line in transcribe(speech, "en"))
            starts, ends = np.abs(time_errors(speech)).T * 1000
        # The normaliser would drop what is in brackets.
        written, understood = (normalise(re.sub(r"[][()]", "", each)).split() for each in (text, recognized))
        edits = SequenceMatcher(None, written, understood, autojunk=False).get_opcodes()
        wrong = [(written[a:b], understood[c:d]) for kind, a, b, c, d in edits if kind != "equal"]
        errors = sum(max(map(len, pair)) for pair in wrong)
        print(f"{name}, {speech.seconds:.0f} s: {errors} errors in {len(written)} words: {wrong}")
        for edge, ms in {"starts": starts, "ends": ends}.items():
            print(
                f"  {edge} of {len(ms)} words: median {np.median(ms):.0f} ms, "
                f"{np.mean(ms <= 100):.1%} within 100 ms, worst {ms.max():.0f} ms"
            )


def time_errors(speech: Speech) -> list[tuple[float, float]]:
    """Returns the errors, in seconds, in the start and end of each word that wav2vec2 recognizes exactly."""
    timed, reference = [word for line in speech.lines for word in line.words], recognized_words(speech)
    scripted, recognized = (
        [re.sub(r"[^A-Z']", "", word.text.upper()) for word in words] for words in (timed, reference)
    )
    return [
        (timed[a + n].start - reference[b + n].start, timed[a + n].end - reference[b + n].end)
        for a, b, size in SequenceMatcher(None, scripted, recognized, autojunk=False).get_matching_blocks()
        for n in range(size)
    ]


def recognized_words(speech: Speech) -> list[Word]:
    """Returns the words of wav2vec2's best path, each timed from its first letter to its last."""
    return [
        Word(re.sub(r"(.)\1+", r"\1", word[0]).replace("_", ""), word.start() / 50, word.end() / 50)
        for word in re.finditer(r"[A-Z']([A-Z'_]*[A-Z'])?", recognized_letters(speech))
    ]


def recognized_letters(speech: Speech) -> str:
    """Returns wav2vec2's best path, which has a letter, a space (|) or a blank (_) 50 times a second."""
    import torch
    from transformers import Wav2Vec2ForCTC

    letters = "____|ETAONIHSRDLUMWCFGYPBVK'XJQZ"  # The model's outputs are blanks, a space, and letters.
    model = Wav2Vec2ForCTC.from_pretrained(locate("wav2vec2-base-960h"))
    path = ""
    for start in range(0, speech.samples, 15 * SAMPLE_RATE):  # Each has a second of context on both sides.
        samples = torch.from_numpy(speech.read(start - SAMPLE_RATE, start + 16 * SAMPLE_RATE))
        with torch.no_grad():
            best = model((samples / samples.std().clamp(1e-4))[None]).logits[0, 50 : 16 * 50].argmax(1)
        path += "".join(letters[index] for index in best)
    return path


@app.command()
def lesson(minutes: list[float] | None = None, size: str = "1280x720") -> None:
    """Times a captioned lesson over a slide, of about --minutes (by default 1 and 5)."""
    with TemporaryDirectory() as folder:
        for length in minutes or (1, 5):
            Path(folder, "script.txt").write_text(
                "\n".join([LESSON] * max(round(60 * length / LESSON_SECONDS), 1)), "utf-8"
            )
            layout = (
                "--background",
                EXAMPLES / "slide.png",
                "--size",
                size,
                "--scale",
                "0.6",
                "--position",
                "right",
            )
            speech = "--script", "script.txt", "--captions", "out.srt", "--burn-captions"
            run = measure(
                *TALKFACE, "animate", PORTRAIT, "-o", "out.mp4", "--json", *speech, *layout, cwd=folder
            )
            result = json.loads(run.stdout)
            seconds = result["frames"] / result["fps"]
            print(
                f"{seconds:.0f} s long, in {run.seconds:.1f} s = {run.seconds / seconds:.2f} of its length "
                f"(target 0.5), peak {run.peak_mb:.0f} MB"
            )


@app.command()
def greetings(count: int = 100) -> None:
    """Times a batch of different greetings of about 5 s, from a cold start and then with one row edited."""
    names = product(("Ada", "Ben", "Chloe", "Dev", "Emma"), range(1, 29), ("May", "June", "July"))
    rows = [f"{n},{name},{month} {day}" for n, (name, day, month) in zip(range(count), names)]
    text = "Hello {name}, and welcome to the team. We will see you on the morning of {date}."
    command = (
        *TALKFACE,
        "batch",
        "people.csv",
        "--portrait",
        str(PORTRAIT),
        "--text",
        text,
        "-o",
        "out/{id}.mp4",
    )
    with TemporaryDirectory() as folder:
        for label, first in {"all": rows[0], "one row edited": "0,Zoe,May 1"}.items():
            Path(folder, "people.csv").write_text("\n".join(["id,name,date", first, *rows[1:]]))
            run = measure(*command, "--json", cwd=folder)
            videos = [
                line["result"]
                for line in map(json.loads, run.stdout.splitlines())
                if line["status"] == "rendered"
            ]
            seconds = np.mean([result["frames"] / result["fps"] for result in videos])
            print(
                f"{label}: {len(videos)} of {seconds:.1f} s in {run.seconds:.1f} s, peak {run.peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    app()
