"""Real talkface processes on loopback, and ways to watch them."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.cli.command import PATIENCE, TALKFACE, until
from tests.media import make

SSL_CONTEXT = httpx.create_ssl_context(trust_env=False)  # Each client would load the certificates again.


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


class Process:
    """`talkface serve` or `talkface worker`. It can be started again after it has ended."""

    def __init__(self, command, folder, launcher=TALKFACE, env=None, **settings):
        self.data_dir = Path(settings.setdefault("data_dir", folder / "data"))
        self.command, self.settings, self.env = [*launcher, command], settings, env or {}
        self.log_path, self.out_path = folder / "log", folder / "out"
        folder.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
        settings = {f"TALKFACE_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log_path.open("a") as log, self.out_path.open("w") as out:
            self.process = psutil.Popen(
                self.command,
                env=inherited | self.env | settings,
                stdout=out,
                stderr=log,
                stdin=subprocess.DEVNULL,
            )

    def logs(self, message=None):
        lines = [json.loads(line) for line in self.log_path.read_text().split("\n")[:-1]]
        return [line for line in lines if message in (None, line["message"])]

    def until(self, condition):
        def met():
            assert self.process.poll() is None, self.log_path.read_text()
            return condition()

        return until(met)

    def renderer(self):
        [child] = [
            c
            for c in self.process.children()
            if "talkface.pipelines.runtime.processes.child_main" in c.cmdline()
        ]
        return child

    def kill(self):
        """kill -9, of this process alone."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def close(self):
        if self.process.poll() is None:
            kill_tree(self.process)
            self.process.wait()


class Server(Process):
    def __init__(self, folder, **settings):
        super().__init__("serve", folder, **{"port": 0} | settings)

    @property
    def url(self):
        found = self.until(lambda: re.search(r"talkface is at http://.*:(\d+)\n", self.out_path.read_text()))
        port = found[1]
        self.settings["port"] = port  # for a restart
        return f"http://127.0.0.1:{port}"

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Limits(max_keepalive_connections=0)  # so that it outlives a restart
        return Client(
            base_url=self.url,
            headers=headers,
            timeout=PATIENCE,
            trust_env=False,
            limits=limits,
            verify=SSL_CONTEXT,
        )

    def ready(self, workers=1, key=None):
        client = self.client(key)
        self.until(lambda: client.get("/readyz").json().get("workers", {}).get("lite", 0) >= workers)
        return client

    def files(self, job):
        return sorted(path.name for path in (self.data_dir / "files").glob(f"*/{job['id']}/*"))


class Client(httpx.Client):
    def send_form(self, path="/v1/videos", headers=None, method="POST", **fields):
        """Paths and (name, bytes) pairs go as uploads, the rest as text. A list repeats its field."""
        pairs = [(k, each) for k, v in fields.items() for each in (v if isinstance(v, list) else [v])]
        pairs = [(k, (v.name, v.read_bytes()) if isinstance(v, Path) else v) for k, v in pairs]
        parts = [(k, v if isinstance(v, tuple) else (None, str(v))) for k, v in pairs]
        return self.request(method, path, files=parts, headers=headers)

    def submit(self, **fields):
        response = self.send_form(**fields)
        assert response.status_code == 202, response.text
        return response.json()

    def job(self, job):
        return self.get(f"/v1/videos/{job['id']}").raise_for_status().json()

    def when(self, job, condition):
        def met():
            now = self.job(job)
            assert condition(now) or now["status"] in ("queued", "running"), now
            return condition(now) and now

        return until(met)

    def rendering(self, job, tries=1):
        return self.when(job, lambda j: (j["stage"], j["tries"]) == ("rendering", tries))

    def ended(self, job):
        return self.when(job, lambda j: j["status"] not in ("queued", "running"))

    def succeeded(self, job, folder):
        """The job, once its video has been downloaded and every frame decoded."""
        job = self.ended(job)
        assert job["status"] == "succeeded", job
        video = folder / f"{job['id']}.mp4"
        video.write_bytes(self.get(job["content_url"]).raise_for_status().content)
        assert make.frame_total(video) == job["result"]["frames"]
        return job


def problem(response, status, code):
    """The detail of a refusal that is as expected."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert (response.json()["status"], response.json()["code"]) == (status, code)
    return response.json()["detail"]
