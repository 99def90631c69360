"""Measures the voices: Kokoro beside its peer, word errors by language, the lips, and a narrated video.

`python -m benchmarks.scripts accuracy --voice NAME` measures word times.
"""

import json
import os
import re
import subprocess
import time
import unicodedata
import wave
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.lip_models import MOVED_CM, predict
from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import PORTRAIT, convert
from benchmarks.scripts import LESSON, recognized_letters
from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.audio.loudness import measure_loudness
from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.asr.transcription import transcribe
from talkface.pipelines.speech.recording import Speech, open_speech
from talkface.pipelines.speech.tts import kokoro
from talkface.pipelines.speech.tts.narration import plan_narration
from training.kokoro.reduce_styles import read_voices

app = typer.Typer()

# Nothing was tuned on these texts.
TEXTS = {
    "en": "Good morning, and welcome to our small museum. The building was once a paper mill beside the "
    "river. Please leave your bags at the door before the visit begins. My colleague will meet you "
    "upstairs, where the maps and paintings are kept. Thank you for coming, and enjoy the rest of your day.",
    "es": "Buenos días, y bienvenidos a nuestro pequeño museo. El edificio fue una fábrica de papel junto al "
    "río. Por favor, dejen sus bolsas en la puerta antes de empezar la visita. Mi compañera los espera "
    "arriba, donde guardamos los mapas y los cuadros.",
    "fr": "Bonjour, et bienvenue dans notre petit musée. Le bâtiment était une usine de papier au bord de la "
    "rivière. Merci de laisser vos sacs à la porte avant le début de la visite. Ma collègue vous attend "
    "en haut, où nous gardons les cartes et les tableaux.",
    "hi": "नमस्ते, हमारे छोटे संग्रहालय में आपका स्वागत है। यह इमारत पहले नदी के पास एक कारखाना थी। "
    "कृपया अपना सामान बाहर छोड़ दीजिए। मेरी साथी आपसे ऊपर मिलेगी।",
    "it": "Buongiorno, e benvenuti nel nostro piccolo museo. Questo edificio era una fabbrica di carta "
    "vicino al fiume. Per favore, lasciate le borse alla porta prima di iniziare la visita. La mia "
    "collega vi aspetta di sopra, dove teniamo le mappe e i quadri.",
    "pt": "Bom dia, e sejam bem-vindos ao nosso pequeno museu. O prédio era uma fábrica de papel perto do "
    "rio. Por favor, deixem as bolsas na porta antes de começar a visita. A minha colega espera vocês "
    "lá em cima, onde guardamos os mapas e os quadros.",
}
LANGUAGE_VOICES = [
    DEFAULT_VOICE,
    "af_heart",
    "bm_george",
    "ef_dora",
    "ff_siwis",
    "hf_alpha",
    "im_nicola",
    "pf_dora",
]
PEER_VOICES = ("af_heart", "am_michael", "bf_emma", "bm_george")
WINDOW_SAMPLES = 1024
MEL_BANDS = 80
DYNAMIC_RANGE_DB = 60  # A band that is further below the loudest one is not compared.
CLOSURE_STEPS = 4  # The lips should close within so many steps of the letter, at 50 steps a second.


@app.command()
def peer(python: Path, package: Path, voices: list[str] = list(PEER_VOICES)) -> None:  # noqa: B006
    """Compares Kokoro with kokoro-onnx, given that package's Python and the npm package of the voices.

    The two take turns with each text, so that they meet the same load. TALKFACE_CPUS sets their threads.
    """
    texts = {"warming up": "Hello.", "one sentence": TEXTS["en"].split(". ")[0], "paragraph": TEXTS["en"]}
    seconds: Counter[tuple[str, str]] = Counter()
    with TemporaryDirectory() as work:
        table, output = Path(work, "voices.npz"), Path(work, "audio.npy")
        styles = {name: rows[:, None] for name, rows in read_voices(package).items()}
        np.savez(table, allow_pickle=False, **styles)
        script, network = (
            Path(__file__).with_name("kokoro_peer.py"),
            locate(kokoro.MODEL) / kokoro.NETWORK_FILE,
        )
        command = list(map(str, [python, "-P", script, network, table, output, usable_cpus()]))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdin and process.stdout
            for voice in voices:
                for kind, text in texts.items():
                    print(json.dumps([voice, text]), file=process.stdin, flush=True)
                    seconds.update({(kind, "peer"): float(process.stdout.readline())})
                    sentences = [re.findall(r" ?\S+", each) for each in re.split(r"(?<=\.) ", text)]
                    start = time.perf_counter()
                    utterances = list(kokoro.KokoroVoice(voice).speak_all(sentences, Context()))
                    seconds.update({(kind, "ours"): time.perf_counter() - start})
                ours = np.concatenate([utterance.samples for utterance in utterances])
                for name, samples in (("ours", ours), ("peer", np.load(output))):
                    with open_speech(write_wav(Path(work, "speech.wav"), samples)) as speech:
                        print(f"{voice}, {name}: {speech.seconds:.1f} s; {describe_errors(speech, 'en')}")
    for kind in list(texts)[1:]:
        our_time, peer_time = seconds[kind, "ours"], seconds[kind, "peer"]
        print(f"{kind}: ours {our_time:.2f} s, the peer {peer_time:.2f} s, ratio {peer_time / our_time:.2f}")


@app.command()
def spectrum() -> None:
    """Compares our network's audio with the original's, and gives a lossy codec as a yardstick."""
    folder = locate(kokoro.MODEL)
    network, original = kokoro.load_network(folder), open_session(folder / kokoro.NETWORK_FILE)
    for voice, sentence in zip(PEER_VOICES, re.split(r"(?<=\.) ", TEXTS["en"])):
        phonemes = network.phonemes(sentence, voice)
        inputs = network.inputs(phonemes, voice)
        reference, ours = (session.run(None, inputs)[0].ravel() for session in (original, network.session))
        distances = [mel_distance(reference, each) for each in (ours, after_aac(reference))]
        print(
            f"{voice}: ours differs by {distances[0]:.2f} dB, and AAC at 64 kbit/s by {distances[1]:.2f} dB"
        )


@app.command()
def languages(voices: list[str] = LANGUAGE_VOICES) -> None:
    """Prints Whisper's errors on a voice of each language, and the voice's loudness."""
    for name in voices:
        language = kokoro.KokoroVoice(name).language if name != DEFAULT_VOICE else "en"
        with plan_narration(TEXTS[language], VoiceOptions.parse({"voice": name}), Context()).open(
            Context()
        ) as speech:
            loudness = measure_loudness(speech.read(0, speech.samples), SAMPLE_RATE)
            print(f"{name}, {loudness:.1f} LUFS: {describe_errors(speech, language)}", flush=True)


@app.command()
def lips(recordings: list[Path], voices: list[str] = [DEFAULT_VOICE, *PEER_VOICES]) -> None:  # noqa: B006
    """Prints how the lips close and move on English recordings of people, and on each voice."""
    for path in recordings:
        with open_speech(path) as speech:
            print(f"{path.name}: {describe_lips(speech)}", flush=True)
    for name in voices:
        with plan_narration(TEXTS["en"], VoiceOptions.parse({"voice": name}), Context()).open(
            Context()
        ) as speech:
            print(f"{name}: {describe_lips(speech)}", flush=True)


@app.command()
def narrated(voice: str = "af_heart", repeats: list[int] = [1, 4], paragraphs: int = 5) -> None:  # noqa: B006
    """Compares a narrated video's CPU time with that of its voice and its render, each run alone."""
    text = "\n\n".join(LESSON.split("\n\n")[:paragraphs])
    speech, video = ("--script", "script.txt", "--voice", voice), ("animate", str(PORTRAIT), "-o", "out.mp4")
    commands = {
        "voice": ("say", *speech, "-o", "speech.wav"),
        "render": (*video, "speech.wav"),
        "narrated": (*video, *speech),
    }
    for count in repeats:
        cpu = {}
        with TemporaryDirectory() as folder:
            Path(folder, "script.txt").write_text("\n\n".join([text] * count), "utf-8")
            for name, command in commands.items():
                before = sum(os.times()[2:4])
                run = measure(*TALKFACE, *command, cwd=folder)
                cpu[name] = sum(os.times()[2:4]) - before
                print(f"  {name}: {cpu[name]:.1f} s of CPU, peak {run.peak_mb:.0f} MB", flush=True)
            with open_speech(Path(folder, "speech.wav")) as recording:
                ratio = cpu["narrated"] / (cpu["voice"] + cpu["render"])
                print(f"{recording.seconds:.0f} s of speech: {ratio:.2f} times the parts (target 1.15)")


def describe_errors(speech: Speech, language: str) -> str:
    recognized = " ".join(line.text for line in transcribe(speech, language))
    written, heard = (_plain_words(text) for text in (TEXTS[language], recognized))
    letters = "".join(written)
    return (
        f"{edit_distance(written, heard)} of {len(written)} words and "
        f"{edit_distance(letters, ''.join(heard))} of {len(letters)} letters are wrong: "
        f"{[word for word in heard if word not in written]}"
    )


def _plain_words(text: str) -> list[str]:
    return "".join(" " if unicodedata.category(each)[0] == "P" else each for each in text.lower()).split()


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    row = list(range(len(second) + 1))
    for count, item in enumerate(first, 1):
        above, row = row, [count]
        for index, other in enumerate(second):
            row.append(min(above[index + 1] + 1, row[-1] + 1, above[index] + (item != other)))
    return row[-1]


def describe_lips(speech: Speech) -> str:
    """Describes the lips' gap at each p, b and m that wav2vec2 hears, and while the speaker talks."""
    prediction = predict(speech.read(0, speech.samples), "offline")
    gap, talking = prediction.lips.gap_cm, prediction.talking > 0.5
    closures = np.array(
        [
            gap[max(letter.start() - CLOSURE_STEPS, 0) : letter.end() + CLOSURE_STEPS].min()
            for letter in re.finditer("[PBM]+", recognized_letters(speech))
        ]
    )
    return (
        f"closed on {np.sum(closures < MOVED_CM)} of {len(closures)}; gap {gap[talking].mean():.2f} cm, "
        f"deviation {gap[talking].std():.2f} cm; "
        f"width's deviation {prediction.lips.width_cm[talking].std():.2f} cm"
    )


def mel_distance(reference: Floats, other: Floats) -> float:
    """Returns the mean difference of two mel spectrograms, in decibels."""
    first, second = _mel_decibels(reference), _mel_decibels(other[: len(reference)])
    floor = first.max() - DYNAMIC_RANGE_DB
    return float(np.abs(first - np.maximum(second, floor))[first > floor].mean())


def _mel_decibels(samples: Floats) -> Doubles:
    from transformers.audio_utils import mel_filter_bank

    rate = kokoro.SAMPLE_RATE
    bank = mel_filter_bank(WINDOW_SAMPLES // 2 + 1, MEL_BANDS, 0, rate / 2, rate, "slaney", "slaney")
    frames = sliding_window_view(samples, WINDOW_SAMPLES)[:: WINDOW_SAMPLES // 4] * np.hanning(WINDOW_SAMPLES)
    return 10 * np.log10(np.abs(np.fft.rfft(frames)) ** 2 @ bank + np.finfo(np.float32).tiny)


def after_aac(samples: Floats) -> Floats:
    with TemporaryDirectory() as folder:
        encoded = convert(
            write_wav(Path(folder, "in.wav"), samples), Path(folder, "out.m4a"), audio_bitrate="64k"
        )
        return np.fromfile(convert(encoded, Path(folder, "out.raw"), format="f32le"), np.float32)


def write_wav(path: Path, samples: Floats) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, kokoro.SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * np.iinfo(np.int16).max).round().astype(np.int16).tobytes())
    return path


if __name__ == "__main__":
    app()
