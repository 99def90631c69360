"""The servers that talkface talks to, all on loopback: Postgres, an S3 server, and a plain web site."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import boto3
import psutil
import psycopg
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.cli.command import has_ended, until
from tests.service.processes import kill_tree


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Backend:
    def kill(self):
        """kill -9, of the whole server."""
        members = self.process.children(recursive=True)
        kill_tree(self.process)
        self.process.wait()
        until(lambda: all(map(has_ended, members)))

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Backend):
    def __init__(self):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not initdb:
            pytest.skip("Postgres is not installed")
        self.bin, self.folder, [self.port] = Path(initdb).parent, Path(tempfile.mkdtemp()), free_ports(1)
        self.how = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(self.folder, "nobody")
            self.how["user"] = "nobody"
        subprocess.run(
            [initdb, "-D", "data", "-U", "test", "-A", "trust", "--no-sync"], check=True, **self.how
        )
        self.start()

    def start(self):
        command = [self.bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = psutil.Popen(command, **self.how)
        until(lambda: self._run("SELECT 1"), "Postgres")

    def new_database(self):
        name = f"test_{uuid4().hex}"
        assert self._run(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _run(self, statement):
        with (
            suppress(psycopg.OperationalError),
            psycopg.connect(self._url("postgres"), autocommit=True) as db,
        ):
            return bool(db.execute(statement))


class S3(Backend):
    """SeaweedFS. `kill` and `start` act on its S3 gateway, as the store behind it is slow to recover."""

    def __init__(self):
        if not shutil.which("weed"):
            pytest.skip("SeaweedFS (weed) is not installed")
        self.folder = Path(tempfile.mkdtemp())
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self.ports = dict(zip(names, free_ports(len(names))))
        key, secret, endpoint = "test", uuid4().hex, f"http://127.0.0.1:{self.ports['s3.port']}"
        user = {
            "name": "test",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.env = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
        self.env |= {
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": "*",
        }
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        self.client = boto3.Session(key, secret, region_name="us-east-1").client(
            "s3", endpoint_url=endpoint, config=config
        )
        flags = "-ip=127.0.0.1 -dir=. -filer -master.electionTimeout=400ms -master.heartbeatInterval=100ms "
        flags += "-master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=50 -volume.minFreeSpace=0"
        ports = [f"-{name}={port}" for name, port in self.ports.items() if not name.startswith("s3")]
        self.store = self._weed("server", *flags.split(), *ports)
        self.start()

    def start(self):
        ports = self.ports
        filer = f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"
        own_ports = f"-port={ports['s3.port']}", f"-port.grpc={ports['s3.port.grpc']}", "-port.iceberg=0"
        self.process = self._weed("s3", "-config=s3.json", filer, *own_ports)
        until(self._writable, "the S3 server")

    def close(self):
        kill_tree(self.store)
        self.store.wait()
        super().close()

    def _weed(self, command, *flags):
        with (self.folder / "log").open("a") as log:
            arguments = ["weed", command, "-ip.bind=127.0.0.1", *flags]
            return psutil.Popen(arguments, cwd=self.folder, stdout=log, stderr=log)

    def keys(self, prefix):
        listing = self.client.list_objects_v2(Bucket="videos", Prefix=prefix)
        return sorted(item["Key"].removeprefix(prefix) for item in listing.get("Contents", []))

    def _writable(self):
        assert self.process.poll() is None and self.store.poll() is None, (self.folder / "log").read_text()
        with suppress(BotoCoreError, ClientError):
            with suppress(ClientError):  # it exists after a restart
                self.client.create_bucket(Bucket="videos")
            # A killed gateway may still hold the lock of the last probe's key.
            return self.client.put_object(Bucket="videos", Key=f"probe-{uuid4().hex}", Body=b"probe")


class Site(ThreadingHTTPServer):
    """Answers each path with its (status, headers, body) in `pages`, and notes every request."""

    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url, self.pages, self.requests = f"http://{host}:{self.server_port}", {}, []
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def add(self, path, body=b"", status=200, **headers):
        self.pages[path] = status, headers, body
        return self.url + path

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        received = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, dict(self.headers), received))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
