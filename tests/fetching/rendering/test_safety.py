"""A stranger's script runs in the browser. It reaches nothing private, and spoils only its page."""

import os
import select
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from core.options import set_option
from fetching.rendering import browser, program, tab
from tests.crawls.client import Crawler
from tests.crawls.site import Stall, page, redirect
from tests.fetching.rendering.sites import script, shell
from tests.support.accounts import AccountFactory, Api
from tests.support.service import runs
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

pytestmark = pytest.mark.browser

EVERY_WAY = """
const tried = [];
for (const host of HOSTS) {
  const web = `http://${host}/`, secure = `https://${host}/`;
  const add = (tag, values) => root.after(Object.assign(document.createElement(tag), values));
  const inWorker = `fetch("${web}"); new WebSocket("ws://${host}/"); importScripts("${secure}")`;
  const workerUrl = "/worker.js?source=" + encodeURIComponent(inWorker);
  const connect = async ({RTCPeerConnection}) => {
    const urls = [`stun:${host}`, `turn:${host}?transport=tcp`];
    const peer = new RTCPeerConnection({iceServers: [{urls, username: "a", credential: "b"}]});
    peer.createDataChannel("x");
    await peer.setLocalDescription();
  };
  const ways = [
    () => fetch(web),
    () => fetch(secure, {method: "POST", mode: "no-cors", keepalive: true}),
    () => fetch("/redirect?to=" + web, {mode: "no-cors"}),
    () => { const request = new XMLHttpRequest(); request.open("GET", web, false); request.send() },
    () => import(secure),
    () => new WebSocket(`ws://${host}/`),
    () => new WebSocket(`wss://${host}/`),
    () => new WebTransport(secure).ready,
    () => new EventSource(web),
    () => navigator.sendBeacon(web, "x"),
    () => new Worker(workerUrl),
    () => new Worker(URL.createObjectURL(new Blob([inWorker]))),
    () => new SharedWorker(URL.createObjectURL(new Blob([inWorker]))),
    () => navigator.serviceWorker.register(workerUrl),
    () => connect(window),
    () => connect(document.body.appendChild(document.createElement("iframe")).contentWindow),
    () => window.open(web),
    () => new FontFace("f", `url(${secure})`).load(),
    () => add("iframe", {sandbox: "allow-scripts", srcdoc: `<script>${inWorker}<\\/script>`}),
    ...["script", "img", "iframe", "video", "embed"].map(tag => () => add(tag, {src: secure})),
    ...["stylesheet", "preconnect", "dns-prefetch", "prefetch", "modulepreload", "manifest", "icon"]
      .map(rel => () => add("link", {rel, href: secure})),
    ...["prefetch", "prerender"].map(how => () =>
      add("script", {type: "speculationrules", text: JSON.stringify({[how]: [{urls: [secure]}]})})),
  ];
  for (const way of ways) tried.push((async () => way())().catch(() => {}));
}
await sleep(1000);
document.title = `Tried ${tried.length}`;
show("/leaving", "/posting");
"""


class Listener:
    """On a loopback address, which the address policy refuses."""

    def __init__(self):
        self.tcp = socket.create_server(("127.0.0.1", 0))
        self.port = self.tcp.getsockname()[1]
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind(("127.0.0.1", self.port))

    def heard(self):
        return bool(select.select([self.tcp, self.udp], [], [], 0)[0])


@pytest.fixture
def listener(site):
    """The site's pages try each way to reach it."""
    listener = Listener()
    hosts = [f"{host}:{listener.port}" for host in ("127.0.0.1", "localhost")]
    form = f"<form method=post action=http://{hosts[0]}/></form>"
    site.pages = {
        "/": page("/trying"),
        "/trying": shell(f"const HOSTS = {hosts};{EVERY_WAY}"),
        "/leaving": shell(f"location = 'http://{hosts[0]}/'"),
        "/posting": shell(f"show(); root.innerHTML += '{form}'; document.forms[0].submit()"),
        "/redirect": lambda call: redirect(call.query["to"], 302),
        "/worker.js": lambda call: script(call.query["source"]),
    }
    with listener.tcp, listener.udp:
        yield listener


def browser_processes(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [child for child in children if runs(child) and "chrom" in child.name()]


def test_no_way_leads_to_a_private_address(crawler, listener, each_browser):
    crawl = crawler.run()

    assert crawl.rows["/trying"]["title"] == "Tried 66"
    assert crawl.pages == (4, 1)
    assert not listener.heard()


def test_the_listener_does_hear_a_browser_that_is_let_through(crawler, listener, monkeypatch):
    """The control: only the listener's own address is opened."""
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    kept = [flag for flag in program._NO_NETWORK if not flag.startswith(("--proxy", "--host"))]
    unchecked = "--ip-address-space-overrides=127.0.0.1:0=public"
    monkeypatch.setattr(program, "_NO_NETWORK", (*kept, rules, unchecked, "--no-proxy-server"))

    crawler.run()

    assert listener.heard()


def test_the_browser_has_no_network_socket_and_none_of_our_secrets(crawler, site, each_browser):
    seen = {}

    def look(call):
        processes = seen["processes"] = browser_processes()
        seen["sockets"] = [s for process in processes for s in process.net_connections("inet")]
        seen["names"] = {name for process in processes for name in process.environ()}
        return Answer()

    site.pages = {"/": shell("await sleep(300); await fetch('/look'); show('/a')"), "/look": look}
    crawler.run(depth=1)

    assert seen["sockets"] == []
    assert "CRAWLME_DATA_DIR" in os.environ.keys() - seen["names"]
    wait_until(lambda: not any(map(runs, seen["processes"])), 30, "the browser to end")


def test_no_file_is_read_or_written(crawler, site, tmp_path, monkeypatch, each_browser):
    (secret := tmp_path / "secret.js").write_text("document.title = 'Leaked'")
    (profiles := tmp_path / "p").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(profiles))
    written = []
    source = f"""
        const url = "{secret.as_uri()}";
        fetch(url).then(() => document.title = "Leaked");
        for (const tag of ["script", "iframe"])
          root.after(Object.assign(document.createElement(tag), {{src: url}}));
        for (const href of ["/file", URL.createObjectURL(new Blob(["x"]))])
          Object.assign(document.createElement("a"), {{href, download: "saved.bin"}}).click();
        location = url;
        await sleep(500); await fetch("/look"); show()"""
    site.pages = {
        "/": page("/a"),
        "/a": shell(source),
        "/file": Answer(200, "x", {"Content-Disposition": "attachment; filename=saved.bin"}),
        "/look": lambda call: written.append(list(profiles.rglob("saved*"))) or Answer(),
    }

    row = crawler.run().rows["/a"]

    assert (row["title"], row["rendered"], written) == ("Shell", True, [[]])
    assert list(profiles.iterdir()) == []


def test_the_sandbox_is_on_for_anyone_but_root(crawler, site, tmp_path, monkeypatch):
    """Root hands the browser to `nobody`. A sandboxed renderer has a seccomp filter more."""
    path, filters = program.find(), []
    if os.geteuid() == 0:
        assert "--no-sandbox" in program.command(path, tmp_path)
        wrapper = tmp_path / "as-nobody"
        become = f"{shutil.which('setpriv')} --reuid=65534 --regid=65534 --clear-groups"
        wrapper.write_text(f'#!/bin/sh\nchown 65534 "$HOME"\nexec {become} {path} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setattr(program, "NAMES", (str(wrapper),))
        monkeypatch.setattr(program.os, "geteuid", lambda: 65534)

    def seccomp_filters(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("Seccomp_filters:")[2].split()[0])

    def look(call):
        tabs = (p for p in browser_processes() if "--type=renderer" in " ".join(p.cmdline()))
        filters.extend(seccomp_filters(process.pid) for process in tabs)
        return Answer()

    site.pages = {"/": shell("await fetch('/look'); show('/a')"), "/look": look}

    assert crawler.run(depth=1).paths == ["/a"]
    assert min(filters) > seccomp_filters(os.getpid())


def test_nothing_passes_from_one_account_to_the_next(crawler, site):
    source = """
        const traces = [document.cookie, localStorage.x, sessionStorage.x, window.name,
          (await indexedDB.databases()).length, (await caches.keys()).length];
        document.title = traces.filter(Boolean).length;
        document.cookie = "x=1; max-age=999";
        localStorage.x = sessionStorage.x = window.name = 1;
        await new Promise(done => indexedDB.open("x").onsuccess = done);
        await caches.open("x");
        await import("/cached.js");
        show("/first", "/second")"""
    lasting = {"Content-Type": "text/javascript", "Cache-Control": "max-age=999"}
    site.pages = {"/": page("/first"), "/cached.js": Answer(200, "", lasting)}
    site.pages |= dict.fromkeys(("/first", "/second"), shell(source))

    for client in (crawler, Crawler(Api(AccountFactory()), site)):
        rows = client.run().rows
        assert rows["/first"]["title"] == "0" != rows["/second"]["title"]
    assert site.requested.count("/cached.js") == 2


HOSTILE = {
    "endless loop": ("for (;;);", "its scripts ran for over"),
    "endless dialogs": ("for (;;) alert('x')", "its scripts ran for over"),
    "buffer hog": ("for (const kept = [];;) kept.push(new Uint8Array(1e7).fill(1))", "much memory"),
    "heap hog": ("for (const kept = [];;) kept.push(new Array(1e6).fill(0.5))", "much memory"),
    "huge page": ("root.hidden = true; show('x'.repeat(11e6))", "grows to more than"),
    "blanked": ("location = 'about:blank'", "left nothing"),
    "a dialog": ("confirm('x'); prompt('y'); onbeforeunload = () => 'z'; show()", None),
    "loop on leaving": ("onpagehide = () => { for (;;); }; show()", None),
    "request flood": ("for (let n = 0; n < 99; n++) fetch('/flood'); show()", None),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_page_costs_that_page_alone(crawler, site, monkeypatch, kind):
    source, problem = HOSTILE[kind]
    if "loop" in kind or "endless" in kind:
        monkeypatch.setattr(tab, "ANSWER_SECONDS", 1)
        monkeypatch.setattr(tab, "PAGE_SECONDS", 3)
    monkeypatch.setattr(tab, "MAX_REQUESTS", 20)
    monkeypatch.setattr(browser, "MAX_PROCESS_BYTES", 450 * 2**20)
    set_option("crawl_host_concurrency", 1)  # So that the next page gets the same tab.
    site.pages = {"/": page("/hostile", "/after"), "/hostile": shell(source), "/after": shell()}

    crawl = crawler.run()

    assert crawl.rows["/after"]["rendered"]
    assert (crawl.pages, crawler.spent) == (((3, 1), 2) if problem else ((3, 0), 3))
    assert (problem or "None") in str(crawl.rows["/hostile"]["problem"])
    assert site.requested.count("/flood") <= 20


@pytest.mark.parametrize("victim", ["--type=renderer", "--remote-debugging-pipe"])
def test_a_crash_of_a_tab_or_the_browser_costs_only_the_page_that_causes_it(crawler, site, victim):
    def crash(call):
        for process in browser_processes():
            if victim in " ".join(process.cmdline()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        return Answer()

    site.pages = {
        "/": page("/crashing", "/beside"),
        "/crashing": shell("await fetch('/crash'); show()"),
        "/beside": shell("await sleep(1000); show('/after')"),
        "/after": shell(),
        "/crash": crash,
    }

    crawl = crawler.run()

    assert "crashed the browser" in crawl.rows["/crashing"]["problem"]
    assert (crawl.pages, crawl["pages_rendered"], crawler.spent) == ((4, 1), 2, 3)


def test_the_browser_ends_when_its_worker_is_killed(crawler, site, serve, certificate):
    stall = Stall(Answer())
    site.pages = {"/": shell("fetch('/stall'); await sleep(100); for (;;);"), "/stall": stall}
    crawler.start()
    service = serve("--only", "worker", SSL_CERT_FILE=str(certificate[0]))
    assert stall.reached.wait(120)
    processes = browser_processes(service.process.pid)

    for worker in psutil.Process(service.process.pid).children():
        worker.kill()
    service.process.kill()

    stall.release.set()
    assert len(processes) > 1
    wait_until(lambda: not any(map(runs, processes)), 30, "the browser to end")
