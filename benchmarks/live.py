"""Measures live sessions at 512 px and 25 fps.

Run it as `python -m benchmarks.live delay|chromium|speed|cost|served|hour|lips`.
"""

import argparse
import asyncio
import json
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

from benchmarks.folds import WORK_HELP, held_out_clips
from benchmarks.lite_quality import PORTRAIT as SAMPLE_PORTRAIT
from benchmarks.lite_quality import TrackedVideo, correlation_by_lag
from benchmarks.measure import cpu_seconds
from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert, pcm
from benchmarks.server import Service, serving
from talkface.app.live.protocol import FRAME_HEADER
from talkface.pipelines import animate
from talkface.pipelines.arrays import Doubles, Pcm16
from talkface.pipelines.faces.landmarks import GAP
from talkface.pipelines.live import Live, PreparedAvatar, prepare
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.media.video.live_codecs import H264Encoder
from training.clips.dataset import track_meshes

FPS = 25
RATE = 16000  # Samples per second.
FRAME_SAMPLES = RATE // FPS
CHUNK_SAMPLES = RATE // 50  # Audio is pushed in chunks of 20 ms.
TURN_SECONDS = 2
PAUSE_SECONDS = 0.511  # This makes turns start at every phase of the frames' clock.
CHROMIUM = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
# Every sample is above zero, so each piece that the client plays is a frame of speech, in order.
PAGE_SCRIPT = """async ([url, turns, turn, pause]) => {
  const { connect } = await import("/static/live.js");
  const [pushed, pieces, pictures, starts] = [[], [], {}, []], start = AudioBufferSourceNode.prototype.start;
  AudioBufferSourceNode.prototype.start = function (when) {
    const { contextTime, performanceTime } = this.context.getOutputTimestamp();
    pieces.push([performanceTime + 1000 * (when - contextTime), [...this.buffer.getChannelData(0)]
      .filter(Boolean).length]);
    start.call(this, when);
  };
  const live = await connect(url, document.querySelector("canvas"), ({ type, time }) => {
    if (type === "picture") pictures[Math.round(time * 25)] = performance.now();
    if (type === "speech_started") starts.push(Math.round(time * 25));
  });
  const until = (time) => new Promise((resolve) => setTimeout(resolve, time - performance.now()));
  await until(performance.now() + 1000);
  for (let done = 0; done < turns; done++) {
    const began = performance.now();
    for (let chunk = 0; chunk < turn.length / 320; chunk++) {
      await until(began + 20 * chunk);
      pushed.push(performance.now());
      live.push(Int16Array.from(turn.slice(320 * chunk, 320 * chunk + 320)));
    }
    live.endTurn();
    await until(performance.now() + pause);
  }
  live.close();
  return { pushed, pieces, pictures, starts, codec: live.about.codec };
}"""


def format_percentiles(milliseconds: Doubles) -> str:
    return "median {:.0f} ms, 95th percentile {:.0f} ms".format(*np.percentile(milliseconds, [50, 95]))


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.perf_counter(), 0))


@contextmanager
def server(source: Path = PORTRAIT) -> Iterator[tuple[Service, str]]:
    """Starts a server, and yields it with the id of a saved avatar."""
    with TemporaryDirectory() as folder, serving(Path(folder)) as service:
        files = {"image" if is_picture(source) else "video": (source.name, source.read_bytes())}
        response = service.client.post("/v1/avatars", files=files, headers={"Prefer": "wait"})
        yield service, response.raise_for_status().json()["id"]


def admitted_urls(service: Service, avatar: str, max_sessions: int) -> list[str]:
    """Asks for sessions until the server refuses one."""
    responses = (service.client.post("/v1/live", data={"avatar": avatar}) for _ in range(max_sessions))
    return [response.json()["url"] for response in takewhile(lambda each: each.is_success, responses)]


def session_url(service: Service, avatar: str) -> str:
    return service.client.post("/v1/live", data={"avatar": avatar}).raise_for_status().json()["url"]


def delay(arguments: argparse.Namespace) -> None:
    """Measures the time from the push of each chunk to the return of the frame that holds it."""
    turn, pushed, shown = pcm()[: TURN_SECONDS * RATE], [], []

    def talk() -> None:
        for _ in range(int(arguments.seconds // TURN_SECONDS)):
            began = time.perf_counter()
            for index, chunk in enumerate(turn.reshape(-1, CHUNK_SAMPLES)):
                sleep_until(began + index * CHUNK_SAMPLES / RATE)
                pushed.append(time.perf_counter())
                live.push(chunk)
            live.end_turn()
            time.sleep(PAUSE_SECONDS)

    with Live(PORTRAIT) as live:
        live.read()
        (talker := threading.Thread(target=talk)).start()
        for moment in count(time.perf_counter(), 1 / FPS):
            sleep_until(moment)
            if live.read().speaking:
                shown.append(time.perf_counter())
            elif not talker.is_alive() and not live.waiting_seconds:
                break
    delays_ms = 1000 * (np.repeat(shown, FRAME_SAMPLES // CHUNK_SAMPLES) - pushed)
    print(f"Python, sound to its frame: {format_percentiles(delays_ms)}")


def chromium(arguments: argparse.Namespace) -> None:
    """Measures the delay to the canvas and to the audio output, by the browser's own clock.

    The delays of a screen and a loudspeaker are not included.
    """
    turn, turns = pcm()[: TURN_SECONDS * RATE] | 1, int(arguments.seconds // TURN_SECONDS)
    with server() as (service, avatar), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM.split())
        page = browser.new_page()
        page.goto(str(service.client.base_url))
        page.click("h1")  # The browser plays no sound before a click.
        page.evaluate("document.getElementById('talk').showModal()")
        timings = page.evaluate(
            PAGE_SCRIPT, [session_url(service, avatar), turns, turn.tolist(), 1000 * PAUSE_SECONDS]
        )
    frames = len(turn) // FRAME_SAMPLES
    played_ms = np.array(
        [at + 1000 / FPS * i for at, size in timings["pieces"] for i in range(size // FRAME_SAMPLES)]
    )
    numbers = [start + index for start in timings["starts"] for index in range(frames)]
    shown = np.array([timings["pictures"].get(str(number), np.nan) for number in numbers])
    delays = np.repeat(shown, FRAME_SAMPLES // CHUNK_SAMPLES) - timings["pushed"]
    print(
        f"Chromium ({timings['codec']}), sound to its frame:", format_percentiles(delays[np.isfinite(delays)])
    )
    print(f"between lips and sound: {format_percentiles(np.abs(shown - played_ms)[np.isfinite(shown)])}")
    print(f"frames of speech not shown: {np.isnan(shown).sum()} of {len(shown)}")


def speed(arguments: argparse.Namespace) -> None:
    """Measures how much faster than real time a speaking session renders."""
    with Live(arguments.source) as live:
        live.push(np.resize(pcm(), int(arguments.seconds * RATE)))
        live.read()
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(int(arguments.seconds * FPS)):
            live.read()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{arguments.seconds / wall:.1f} times real time; {arguments.seconds / cpu:.1f} by CPU time")


def file_frame_seconds(seconds: float, folder: Path) -> float:
    """Returns the CPU time that each further frame adds to an MP4, with its encoder's."""
    totals = []
    for length in (1, 1 + seconds):
        audio = convert(SPEECH, folder / "speech.wav", loop=True, t=length, ar=RATE)
        began = sum(os.times()[:4])
        animate(PORTRAIT, audio, folder / "video.mp4", fps=FPS, max_size=512)
        totals.append(sum(os.times()[:4]) - began)
    return (totals[1] - totals[0]) / (seconds * FPS)


def session_frame_seconds(avatar: PreparedAvatar, chunks: list[Pcm16], frames: int) -> float:
    """Returns the CPU time to draw and encode a frame. One of the chunks is pushed before each."""
    with Live(avatar) as live:
        encode, began = H264Encoder(live.size, FPS), time.process_time()
        for index in range(frames):
            if index < len(chunks):
                live.push(chunks[index])
            image = live.read().image
            assert image is not None
            encode(image)
        return (time.process_time() - began) / frames


def cost(arguments: argparse.Namespace) -> None:
    """Compares the CPU time of a session's frames with a file's. The cases take turns, in several rounds."""
    frames = int(arguments.seconds * FPS)
    sound = np.resize(pcm(), frames * FRAME_SAMPLES)
    plain, on_slide = prepare(PORTRAIT), prepare(PORTRAIT, background=EXAMPLES / "slide.png", size="512x512")
    with TemporaryDirectory() as folder:
        cases = {
            "a file": partial(file_frame_seconds, arguments.seconds, Path(folder)),
            "speech that is early": partial(session_frame_seconds, plain, [sound], frames),
            "the same, on a background": partial(session_frame_seconds, on_slide, [sound], frames),
            "speech at its own pace": partial(session_frame_seconds, plain, np.split(sound, frames), frames),
            "idle": partial(session_frame_seconds, plain, [], frames),
        }
        file_frame_seconds(1, Path(folder))  # This loads the models.
        rounds = np.array([[case() for case in cases.values()] for _ in range(arguments.rounds)])
    for name, seconds, ratio in zip(cases, np.median(rounds, 0), np.median(rounds / rounds[:, :1], 0)):
        print(f"{name}: {1000 * seconds:.1f} ms a frame, {ratio:.2f} of a file's")


async def frame_arrival_times(url: str, seconds: float) -> list[float]:
    """Returns the time at which each frame of a session arrives. It gets its speech just in time."""
    times: list[float] = []
    chunks = iter(np.resize(pcm(), (int(seconds * FPS) + 1, FRAME_SAMPLES)))
    async with connect(url, proxy=None) as socket:
        async for message in socket:
            if isinstance(message, bytes):
                times.append(time.perf_counter())
                await socket.send(json.dumps({"type": "ack"}))
                for chunk in islice(chunks, FRAME_HEADER.unpack_from(message)[2] // (2 * FRAME_SAMPLES)):
                    await socket.send(chunk.tobytes())
                if FRAME_HEADER.unpack_from(message)[0] >= seconds:
                    break
    return times


def served(arguments: argparse.Namespace) -> None:
    """Times an avatar's first frame, and then simultaneous sessions, alone and beside a render."""

    async def together(urls: list[str]) -> list[list[float]]:
        return await asyncio.gather(*(frame_arrival_times(url, arguments.seconds) for url in urls))

    with server(arguments.source) as (service, avatar), TemporaryDirectory() as folder:
        for which in ("first", "second"):
            began = time.perf_counter()
            [first] = asyncio.run(frame_arrival_times(session_url(service, avatar), 0))
            print(f"first frame of the server's {which} session: {first - began:.2f} s")
        for case in ("alone", "beside a render"):
            if case != "alone":
                long = convert(SPEECH, Path(folder, "long.wav"), loop=True, t=20 * arguments.seconds, ar=RATE)
                service.wait(service.post(long).json()["id"], "progress")
            time.sleep(0.5)
            cpu = cpu_seconds(service.api)
            sessions = asyncio.run(together(admitted_urls(service, avatar, arguments.sessions)))
            cores = (cpu_seconds(service.api) - cpu) / arguments.seconds
            slowest = min((len(times) - 1) / (times[-1] - times[0]) for times in sessions)
            gaps = 1000 * np.concatenate([np.diff(times) for times in sessions])
            print(f"{len(sessions)} sessions {case}: at least {slowest:.1f} fps, on {cores:.2f} cores;")
            print(f"  between frames: {format_percentiles(gaps)}, longest {gaps.max():.0f} ms")


def hour(arguments: argparse.Namespace) -> None:
    """Checks for drift and leaks by repeating one turn, unpaced, at rates that divide unevenly.

    One frame a second is drawn.
    """
    rate, fps, turn = 22050, 29.97, np.resize(pcm(), 5 * 22050)
    samples, waits, megabytes = 0, [], []
    with Live(arguments.source, sample_rate=rate, fps=fps) as live:
        for _ in range(turns := int(6 * arguments.minutes)):
            live.push(turn)
            live.end_turn()
            frames = [live.read(draw=index % 30 == 0) for index in range(300)]
            assert np.array_equal(np.concatenate([f.audio for f in frames if f.speaking])[: len(turn)], turn)
            waits.append([frame.speaking for frame in frames].index(True))
            samples += sum(len(frame.audio) for frame in frames)
            megabytes.append(psutil.Process().memory_info().rss / 1e6)
    print(f"sound against frames: {samples - turns * 300 * rate / fps:+.1f} samples")
    print(f"frames from a push to its speech: {min(waits)} to {max(waits)}")
    print(f"memory after a tenth, and at the end: {megabytes[turns // 10]:.0f}, {megabytes[-1]:.0f} MB")


def render_live(avatar: PreparedAvatar, sound: Pcm16, chunk_samples: int) -> TrackedVideo:
    """Renders the audio in a live session, pushing one chunk before each frame."""
    with Live(avatar, seed=1) as live:
        frames = [live.read()]
        for start in range(0, len(sound), chunk_samples):
            live.push(sound[start : start + chunk_samples])
            frames.append(live.read())
        live.end_turn()
        while not frames[-1].ends_turn:
            frames.append(live.read())
    images = [frame.image for frame in frames if frame.speaking and frame.image is not None]
    return TrackedVideo(images, track_meshes(images))


def lips(arguments: argparse.Namespace) -> None:
    """Cross-validates the correlation of the rendered lips' gap with the real one, on natural speech."""
    avatar, scores = prepare(SAMPLE_PORTRAIT, max_size=448), []
    for clip in (clip for clip in held_out_clips(arguments.folder, arguments.work) if not clip.studio):
        sound, real = pcm(clip.path), TrackedVideo([], clip.meshes()).column(GAP)
        with TemporaryDirectory() as folder:
            videos = [TrackedVideo.render(SAMPLE_PORTRAIT, clip.path, Path(folder))]
        videos += [render_live(avatar, sound, samples) for samples in (len(sound), FRAME_SAMPLES)]
        scores.append([correlation_by_lag(video.column(GAP), real).max() for video in videos])
    file, early, paced = np.mean(scores, 0)
    print(
        f"{len(scores)} clips: file {file:.3f}; live {early:.3f} if pushed at once, {paced:.3f} at its pace"
    )


def main() -> None:
    measures = {measure.__name__: measure for measure in (delay, chromium, speed, cost, served, hour, lips)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--seconds", type=float, default=20, help="of speech")
    parser.add_argument(
        "--source", type=Path, default=PORTRAIT, help="for speed, served and hour; may be footage"
    )
    parser.add_argument("--rounds", type=int, default=5, help="for cost")
    parser.add_argument("--sessions", type=int, default=64, help="for served, if the server admits as many")
    parser.add_argument("--minutes", type=float, default=60, help="for hour")
    parser.add_argument("--folder", type=Path, help="for lips: holds clips.csv")
    parser.add_argument("--work", type=Path, help=f"for lips: {WORK_HELP}")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    measures[arguments.measure](arguments)


if __name__ == "__main__":
    main()
