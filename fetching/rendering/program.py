"""Which Chromium is run, and how. This imports nothing heavy, so any process can ask."""

import os
import shutil
from pathlib import Path

# The headless shell is the same engine without the windows, and much the fastest.
NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
)
INSTALL_COMMAND = "sudo apt-get install chromium-headless-shell chromium-sandbox"

# No name or address resolves, not even the proxy's, and nothing may go round the proxy.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ^NOTFOUND",
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
)
_LEAN = (
    "--headless",
    "--no-first-run",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--mute-audio",
    "--password-store=basic",
    "--block-new-web-contents",
    "--deny-permission-prompts",
    "--blink-settings=imagesEnabled=false",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    # A tab holds no secret of any site, so one process for each tab is walls enough.
    "--disable-site-isolation-trials",
    # Nobody looks at the picture. Pages are laid out for the viewport that each tab sets.
    "--window-size=50,50",
)
_FEATURES_OFF = (
    # These two make a new frame, or a new process, for each page.
    "BackForwardCache",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    # These two speak multicast, which no proxy stops.
    "MediaRouter",
    "WebRtcHideLocalIpsWithMdns",
)


def find() -> str | None:
    return next(filter(None, map(shutil.which, NAMES)), None)


def command(program: str, profile: Path) -> list[str]:
    return [
        program,
        "--remote-debugging-pipe",
        f"--user-data-dir={profile}",
        f"--disable-features={','.join(_FEATURES_OFF)}",
        *_NO_NETWORK,
        *_LEAN,
        # Chromium refuses to start its sandbox as root.
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "about:blank",
    ]


def environment(profile: Path) -> dict[str, str]:
    """None of the service's secrets."""
    return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(profile), "LANG": "C.UTF-8"}
