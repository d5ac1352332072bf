"""The proxy of `docker/`, on loopback ports and with a certificate of its own."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import requests

from tests.support.certificates import self_signed
from tests.support.service import ROOT
from tests.support.stores import free_port, listens, wait_until


class Nginx:
    def __init__(self, upstream_port, patience="120s"):
        self.folder = Path(tempfile.mkdtemp(prefix="crawlme-nginx-"))
        self.folder.chmod(0o755)  # Started by root, its workers run as nobody.
        self.port, self.plain_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, _ = self_signed(self.folder)
        temporary = "".join(
            f"{kind}_temp_path {self.folder}/{kind};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config = (ROOT / "docker" / "nginx.conf").read_text()
        for shipped, here in {
            "web:8000": f"127.0.0.1:{upstream_port}",
            "listen 80": f"listen 127.0.0.1:{self.plain_port}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/crawlme/tls": str(self.folder),
            "proxy_read_timeout 120s": f"proxy_read_timeout {patience}",
            "/var/run": str(self.folder),
            "/dev/stdout": f"{self.folder}/access.log",
            "server_tokens off;": f"server_tokens off; {temporary}",
        }.items():
            assert shipped in config
            config = config.replace(shipped, here)
        (self.folder / "nginx.conf").write_text(config)
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        self.process = subprocess.Popen(
            [nginx, "-e", "stderr", "-c", self.folder / "nginx.conf", "-g", "daemon off;"]
        )
        wait_until(lambda: listens(self.port), what="nginx")

    def request(self, method, path, **options):
        return requests.request(
            method, self.url + path, verify=self.certificate, timeout=60, **options
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self.folder)
