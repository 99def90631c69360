"""Makes archives of what a release really stored, with jobs in every state, as kill -9 of its server left it.

An archive holds the data folder, a dump if the database was Postgres, and what the API had last answered.
The archives of format 1 are from release 0.1.0, and have no avatars or gallery.
Those of format 4 are from 0.2.0.
Never remake one. To add a release's own, install it and run `python -m tests.service.make_old_data NAME`.
"""

import json
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import PIL.Image

from tests.cli.command import until
from tests.media import make
from tests.service.backends import Postgres, Site
from tests.service.processes import Server
from training.faces import dlib_resnet

ARCHIVES = Path(__file__).with_name("old_data")
EXAMPLES = Path(__file__).parents[2] / "examples"
LOSSLESS = "-crf 0"  # With this option of the encoder, equal frames stay equal.
HOPPER = EXAMPLES / "grace_hopper.jpg"
KEYS = {"first": "a" * 16, "second": "b" * 16}
SETTINGS = {"api_keys": ",".join(KEYS.values()), "allowed_networks": "127.0.0.0/8", "engines": "lite"}
# This launcher keeps the archive from naming the machine that made it.
LAUNCHER = [
    sys.executable,
    "-c",
    "import socket; socket.gethostname = lambda: 'host'; from talkface.app.cli.main import main; main()",
]


def repeatable_request(folder):
    return {"image": folder / "face.jpg", "audio": folder / "speech.wav", "seed": 7}


def two_people():
    """Returns a small frame with the astronaut on the left, and Grace Hopper's smaller face on the right."""
    hopper = np.array(PIL.Image.open(HOPPER).convert("RGB"))[20:532]
    heads = [cv2.resize(head, (160, 160), interpolation=cv2.INTER_AREA) for head in (make.head(), hopper)]
    return np.hstack(heads)


def add_avatars_and_people(client, folder, logs):
    """The footage avatar's speaker is the smaller of two people, who would not be chosen by default."""
    footage = make.video(logs / "two.mp4", [two_people()] * 3, 6, LOSSLESS)
    wait = {"Prefer": "wait=200"}
    avatars = {
        "footage": client.send_form("/v1/avatars", wait, video=footage, person=HOPPER).json(),
        "photo": client.send_form("/v1/avatars", wait, image=folder / "face.jpg").json(),
    }
    assert [avatar["status"] for avatar in avatars.values()] == ["ready", "ready"]
    for name, image in {"Eileen": folder / "face.jpg", "Grace": HOPPER}.items():
        client.send_form("/v1/people", name=name, image=image).raise_for_status()
    return avatars


def submit_for_avatars(client, avatars, folder):
    speech = folder / "speech.wav"
    return {name: client.submit(avatar=avatar["id"], audio=speech) for name, avatar in avatars.items()}


def fill(folder, logs, **settings):
    PIL.Image.open(EXAMPLES / "astronaut.png").convert("RGB").crop((120, 20, 330, 230)).save(
        folder / "face.jpg"
    )
    make.ffmpeg("-i", EXAMPLES / "speech.wav", "-t 0.4 -ar 16000", folder / "speech.wav")
    request = repeatable_request(folder)
    settings |= SETTINGS | {"data_dir": folder / "data", "retention_days": 36500}
    settings["recognizer"] = dlib_resnet.write(logs / "dlib")
    with Site() as site, closing(Server(logs, launcher=LAUNCHER, **settings)) as server:
        clients = {name: server.ready(key=key) for name, key in KEYS.items()}
        first, second = clients.values()
        avatars = add_avatars_and_people(first, folder, logs)
        finished = {
            name: first.ended(job) for name, job in submit_for_avatars(first, avatars, folder).items()
        }
        hook = {"webhook_url": site.add("/hook", status=500)}
        jobs = {
            "succeeded": ("first", first.ended(first.submit(**request, headers={"Idempotency-Key": "once"}))),
            "unannounced": ("second", second.ended(second.submit(**request, **hook))),
        }
        until(lambda: len(server.logs("webhook failed")) == 3)  # the next try is half a minute away
        server.renderer().suspend()
        jobs["running"] = "first", first.when(first.submit(**request), lambda job: job["status"] == "running")
        jobs["waiting"] = "first", first.submit(**request, **hook)
        jobs["waiting too"] = "second", second.submit(**request)
        jobs["canceled"] = "second", second.submit(**request)
        second.post(f"/v1/videos/{jobs['canceled'][1]['id']}/cancel")
        answers = {
            "avatars": avatars,
            "finished_avatar_jobs": finished,
            "queued_avatar_jobs": submit_for_avatars(first, avatars, folder),
            "people": first.get("/v1/people").json()["data"],
            "jobs": {name: [key, clients[key].job(job)] for name, (key, job) in jobs.items()},
            "secrets": {name: c.get("/v1/webhook-secret").json()["secret"] for name, c in clients.items()},
            "webhook_id": site.requests[0][1]["webhook-id"],
        }
    (folder / "answers.json").write_text(json.dumps(answers, indent=1))


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(name):
    for backend in ("sqlite", "postgres"):
        with TemporaryDirectory() as folder, TemporaryDirectory() as logs:
            if backend == "sqlite":
                fill(Path(folder), Path(logs))
            else:
                with closing(Postgres()) as postgres:
                    fill(Path(folder), Path(logs), database_url=(url := postgres.new_database()))
                    dump = ["pg_dump", "--inserts", "--no-owner", "-f", "dump.sql", url]
                    subprocess.run(dump, cwd=folder, check=True)
            Path(folder, "data/reserve").unlink()  # These random bytes only hold disk space.
            with tarfile.open(ARCHIVES / f"{name}_{backend}.tar.xz", "x:xz") as archive:
                archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
