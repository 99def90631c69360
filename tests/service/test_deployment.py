"""The service where people deploy it: behind a proxy, with a read-only home, and in Kubernetes."""

import os
import re
import sys
from urllib.parse import urljoin

import pytest

from talkface.pipelines.options.speech import DEFAULT_VOICE
from tests.cli.command import PATIENCE, talkface
from tests.service import live_client
from tests.service.nginx import proxy
from tests.service.processes import Client, problem
from tests.service.test_disks import launcher  # noqa: F401 (a fixture)

KEY = "k" * 16
ROOT = "/tools/talkface"


@pytest.fixture(scope="module")
def published(start_for_module):
    server = start_for_module(root_path=f"{ROOT}/", api_keys=KEY)
    server.ready()  # probes reach it directly, without the sub-path
    return server


@pytest.mark.parametrize("strips", [True, False])
def test_every_address_works_behind_a_proxy_under_a_sub_path(published, media, tmp_path, strips):
    with (
        proxy(published, ROOT, tmp_path, strips) as origin,
        Client(base_url=origin + ROOT, timeout=PATIENCE, trust_env=False) as client,
    ):
        for path in ("/", "/docs"):
            page = client.get(path).raise_for_status()
            links = re.findall(r"""(?:href=|src=|url: )["']([^"'#]+)""", page.text)
            assert len(links) >= 4
            for link in links:
                client.get(urljoin(str(page.url), link)).raise_for_status()
        assert client.get("/openapi.json").json()["servers"] == [{"url": ROOT}]
        problem(client.get("/v1/videos"), 401, "unauthorized")

        client.headers["Authorization"] = f"Bearer {KEY}"
        for path, fields in {"/v1/avatars": {"image": media.image}, "/v1/videos": media.brief}.items():
            made = client.send_form(path, **fields)
            assert client.get(urljoin(origin, made.headers["Location"])).json()["id"] == made.json()["id"]
        video = client.get(client.succeeded(made.json(), tmp_path)["content_url"])
        assert client.get(urljoin(origin, video.headers["Content-Location"])).content == video.content
        assert client.get("/v1/videos/", follow_redirects=True).json()["data"]

        address = client.send_form("/v1/live", image=media.image, max_size=256).json()["url"]
        assert address.startswith(origin.replace("http", "ws") + ROOT)
        with live_client.Client(address) as session:
            while not session.frames:
                session.receive()
        assert session.frames[0].picture and not session.events


def test_the_sub_path_without_its_slash_leads_to_the_page(published):
    assert published.client().get(ROOT).headers["Location"] == f"{ROOT}/"


def test_a_read_only_home_is_no_obstacle(start, launcher, media, tmp_path):  # noqa: F811
    (home := tmp_path / "home").mkdir(mode=0o555)
    folders = {"XDG_CACHE_HOME": ".cache", "XDG_DATA_HOME": ".local/share", "HF_HOME": ".cache/huggingface"}
    env = {"HOME": str(home)} | {name: str(home / folder) for name, folder in folders.items()}
    server = start(launcher=launcher, env=env)
    client = server.ready()
    client.succeeded(client.submit(image=media.image, text="Hi.", fps=5), tmp_path)
    assert list((server.data_dir / "cache").rglob(f"{DEFAULT_VOICE}.onnx"))
    key = server.data_dir / "signing.pem"
    assert key.stat().st_mode & 0o077 == server.data_dir.stat().st_mode & 0o077 == 0

    server.stop()
    home.chmod(0o755)
    server.start()
    server.ready()
    assert not list(home.rglob("signing.pem"))  # videos are still signed with the first key


@pytest.mark.parametrize("command", ["serve --port 0", "worker"])
def test_a_bad_signing_key_stops_the_start(command, tmp_path):
    env = os.environ | {"TALKFACE_SIGNING_KEY": str(tmp_path / "absent.pem")}
    run = talkface(*command.split(), "--data-dir", tmp_path, env=env, timeout=PATIENCE)
    assert run.returncode == 1 and run.stderr.startswith("Cannot sign with")


def test_it_starts_among_the_variables_of_a_kubernetes_service(start):
    address = "tcp://192.0.2.1:80"
    injected = {"service_host": "192.0.2.1", "service_port": 80, "service_port_http": 80, "db_port": address}
    injected |= {"port_80_tcp": address, "port_80_tcp_proto": "tcp", "port_9_sctp_port": 9}
    # The default port may be taken on this machine, so the program runs with another default.
    code = (
        "from talkface.app.settings import ServerSettings as S; from talkface.app.cli.main import main;"
        "S.model_fields['port'].default = 0; S.model_rebuild(force=True); main()"
    )
    server = start(launcher=[sys.executable, "-c", code], port=address, worker=False, **injected)
    assert server.client().get("/healthz").json() == {"status": "ok"}
