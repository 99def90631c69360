"""Tests with LiveKit's own agent session and avatar runner, in a room that has no server behind it.

tests/service/test_integrations.py runs them, and gives them a talkface server.
"""

import asyncio
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from livekit import rtc
from livekit.agents import Agent, AgentSession
from livekit.plugins import talkface

URL, IMAGE, KEY = (os.environ[f"AVATAR_{name}"] for name in ("URL", "IMAGE", "API_KEY"))
RATE = 24000  # In hertz.
FPS = 10
PATIENCE_SECONDS = 120


class Room(rtc.EventEmitter):
    """Stands in for a connected room, and keeps the tracks that are published in it."""

    def __init__(self):
        super().__init__()
        self.tracks, self.subscribed, self.remote_participants = {}, asyncio.Event(), {}
        self.local_participant = SimpleNamespace(
            identity="agent", track_publications={}, publish_track=self._publish
        )

    def isconnected(self):
        return True

    async def _publish(self, track, options):
        self.tracks[track.kind] = track
        publication = SimpleNamespace(kind=track.kind, wait_for_subscription=self.subscribed.wait)
        self.emit("local_track_published", publication, track)
        return publication


@pytest.fixture
def played(monkeypatch):
    """The samples other than zero that have been given to the published audio track."""
    samples, capture = [], rtc.AudioSource.capture_frame

    async def record(source, frame):
        samples.extend(filter(None, frame.data))
        await capture(source, frame)

    monkeypatch.setattr(rtc.AudioSource, "capture_frame", record)
    return samples


def make_session():
    """The defaults would detect turns with LiveKit's own models and services."""
    return AgentSession(vad=None, turn_handling={"turn_detection": "manual"}, aec_warmup_duration=None)


@asynccontextmanager
async def running_agent(subscribed=True):
    session, room, reports = make_session(), Room(), []
    if subscribed:
        room.subscribed.set()
    avatar = talkface.AvatarSession(URL, image=IMAGE, api_key=KEY, options={"fps": FPS})
    async with asyncio.timeout(PATIENCE_SECONDS):
        await avatar.start(session, room=room)
        session.output.audio.on("playback_started", lambda _: reports.append("started"))
        session.output.audio.on("playback_finished", reports.append)
        await session.start(Agent(instructions=""), record=False)
        yield SimpleNamespace(session=session, avatar=avatar, room=room, reports=reports)
        await session.aclose()
        await avatar.aclose()


def audio_frame(samples):
    return rtc.AudioFrame(np.asarray(samples, np.int16).tobytes(), RATE, 1, len(samples))


def say(agent, samples):
    async def frames():
        yield audio_frame(samples)

    return agent.session.say("Hello.", audio=frames())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def test_a_greeting_waits_for_a_subscriber_and_is_then_played_whole_with_pictures(played):
    async def run():
        async with running_agent(subscribed=False) as agent:
            greeting = say(agent, range(1, 7201))
            await asyncio.sleep(1)
            assert not played and not agent.reports
            agent.room.subscribed.set()
            await agent.avatar.wait_for_join()
            await greeting
            pictures = rtc.VideoStream(agent.room.tracks[rtc.TrackKind.KIND_VIDEO])
            picture = (await anext(pictures)).frame.convert(rtc.VideoBufferType.RGB24)
            await pictures.aclose()
        started, finished = agent.reports
        assert (started, finished.interrupted) == ("started", False)
        assert finished.playback_position == pytest.approx(0.3)
        photo = np.asarray(PIL.Image.open(IMAGE).resize((picture.width, picture.height)), int)
        assert np.abs(np.reshape(picture.data, photo.shape) - photo).mean() < 30

    asyncio.run(run())
    assert played == list(range(1, 7201))


def test_an_interruption_reports_what_was_played_and_drops_the_rest(played):
    async def run():
        async with running_agent() as agent:
            old = say(agent, [1] * 60 * RATE)
            await until(lambda: len(played) > RATE / 5)
            await old.interrupt()
            heard = len(played)
            await say(agent, [2] * 2400)
        assert played[heard:] == [2] * 2400
        assert agent.reports[::2] == ["started"] * 2
        finished = [(report.interrupted, report.playback_position) for report in agent.reports[1::2]]
        assert finished == [(True, pytest.approx(heard / RATE)), (False, pytest.approx(0.1))]

    asyncio.run(run())


def test_segments_that_are_queued_together_are_each_reported(played):
    async def run():
        async with running_agent() as agent:
            output = agent.session.output.audio
            for samples in ([1] * 2400, [], [2] * 4800):
                await output.capture_frame(audio_frame(samples))
                output.flush()
            await output.wait_for_playout()
        positions = [report.playback_position for report in agent.reports if report != "started"]
        assert positions == pytest.approx([0.1, 0, 0.2])

    asyncio.run(run())
    assert played == [1] * 2400 + [2] * 4800


def test_the_agent_speaks_on_after_the_session_is_lost(played, caplog):
    async def run():
        async with running_agent() as agent:
            await agent.avatar.express("furious")
            lost = say(agent, [1] * 60 * RATE)
            await until(lambda: played)
            await agent.avatar._client._socket.send_bytes(bytes(2**21))  # The server closes at this size.
            await lost
            await say(agent, [2] * 2400)

    asyncio.run(run())
    assert played[-2400:] == [2] * 2400
    assert "Bad message" in caplog.text and "closed the session" in caplog.text


def test_a_refusal_is_raised_and_leaves_the_agent_as_it_was():
    async def run():
        session = make_session()
        with pytest.raises(talkface.TalkfaceError, match="API key"):
            await talkface.AvatarSession(URL, image=IMAGE, api_key="wrong").start(session, room=Room())
        assert session.output.audio is None

    asyncio.run(run())
