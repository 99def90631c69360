"""nginx on loopback, publishing a server under a sub-path as docs/deployment.md shows."""

import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.cli.command import until

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {root}/ {{
            proxy_pass {target};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
            proxy_buffering off;
            client_max_body_size 0;
        }}
    }}
}}
"""


@contextmanager
def proxy(server, root, folder, strips=True):
    """Yields the proxy's origin. Only `root` and what lies under it reach the server."""
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    target = server.url + "/" * strips
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, root=root, target=target))

    def listens():
        assert process.poll() is None
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
