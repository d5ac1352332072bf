"""The proxy of `docker/`, set up by `make-env` in a copy of that folder, on loopback ports."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import requests

from tests.support.certificates import self_signed
from tests.support.service import ROOT
from tests.support.stores import free_port, listens, wait_until

DOMAIN = "index.example.com"
# Loopback has one IPv6 address, so a test names others in this header.
VISITOR = "X-Test-Visitor"


class Nginx:
    """It has a certificate for 127.0.0.1, unless it is to keep the `placeholder` of `make-env`."""

    def __init__(self, upstream_port, patience="120s", placeholder=False):
        self.folder = Path(tempfile.mkdtemp(prefix="crawlme-nginx-"))
        shutil.copytree(
            ROOT / "docker",
            self.folder,
            ignore=shutil.ignore_patterns(".env", "tls", "acme"),
            dirs_exist_ok=True,
        )
        self.folder.chmod(0o755)  # Started by root, its workers run as nobody.
        self.port, self.plain_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate = self.folder / "tls" / "fullchain.pem"
        if not placeholder:
            self.certificate.parent.mkdir()
            self_signed(self.certificate.parent)
        subprocess.run([self.folder / "make-env", DOMAIN], check=True, capture_output=True)
        added = f"set_real_ip_from ::1; real_ip_header {VISITOR};" + "".join(
            f"{kind}_temp_path {self.folder}/{kind};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        self._change(
            "nginx.conf",
            {
                "web:8000": f"127.0.0.1:{upstream_port}",
                "listen 80": f"listen 127.0.0.1:{self.plain_port}",
                "listen [::]:80": f"listen [::1]:{self.plain_port}",
                "/etc/crawlme": str(self.folder),
                "proxy_read_timeout 120s": f"proxy_read_timeout {patience}",
                "/var/run": str(self.folder),
                "/dev/stdout": f"{self.folder}/access.log",
                "server_tokens off;": f"server_tokens off; {added}",
            },
        )
        self._change(
            "site.conf",
            {
                "listen 443": f"listen 127.0.0.1:{self.port}",
                "listen [::]:443": f"listen [::1]:{self.port}",
            },
        )
        nginx = shutil.which("nginx") or "/usr/sbin/nginx"
        self.process = subprocess.Popen(
            [nginx, "-e", "stderr", "-c", self.folder / "nginx.conf", "-g", "daemon off;"]
        )
        wait_until(lambda: listens(self.port), what="nginx")
        reload = "docker compose exec -T proxy nginx -s reload"
        self._change("use-certificate", {reload: f"kill -HUP {self.process.pid}"})

    def _change(self, name, changes):
        text = (self.folder / name).read_text()
        for shipped, here in changes.items():
            assert shipped in text
            text = text.replace(shipped, here)
        (self.folder / name).write_text(text)

    def use_certificate(self, folder):
        """As certbot runs it. Returns what it complained of."""
        environment = {**os.environ, "RENEWED_LINEAGE": str(folder)}
        script = self.folder / "use-certificate"
        return subprocess.run(script, env=environment, capture_output=True, text=True).stderr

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
