"""A real browser for pages on this disk: Chromium or Firefox from PATH, or else Firefox from conda-forge.

Each is driven through its own protocol, so no driver is needed. Neither may look up a host.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from busloom.base import children
from busloom.eda import conda, tools

_PATIENCE_S = 120

_CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--host-resolver-rules=MAP * ^NOTFOUND", "--disable-dev-shm-usage", "--remote-debugging-pipe"),
    *["--no-sandbox"] * (os.geteuid() == 0),  # as root it will not start with one
]
_FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
# conda-forge's Firefox leaves these libraries to the system, and a bare one has neither.
_FIREFOX_PACKAGES = {"firefox": "firefox>=128", "gtk3": "gtk3", "alsa-lib": "alsa-lib"}

# For each key that is no character: its Windows code, which Chromium wants, and WebDriver's character.
_KEYS = {
    "End": (35, "\ue010"),
    "Home": (36, "\ue011"),
    "ArrowLeft": (37, "\ue012"),
    "ArrowRight": (39, "\ue014"),
    "ArrowDown": (40, "\ue015"),
    "Escape": (27, "\ue00c"),
    "Shift": (16, "\ue008"),
}


@contextmanager
def started(folder):
    """A browser whose profile and log are in ``folder``."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with (folder / "browser.log").open("wb") as log:
        browser = Chromium(chromium, folder, log) if chromium else Firefox(*_firefox(), folder, log)
        try:
            browser.connect()
            yield browser
            browser.quit()
            browser.process.wait(_PATIENCE_S)
        finally:
            browser.process.kill()
            browser.process.wait()
            browser.channel.close()


def _firefox():
    """The program, and what to add to its environment."""
    if found := shutil.which("firefox"):
        return found, {}
    for name, spec in _FIREFOX_PACKAGES.items():
        if not conda.installed_prefix(name):
            assert tools.downloads_allowed(), "no browser is on PATH, and BUSLOOM_NO_DOWNLOAD forbids one"
            conda.install(
                name,
                spec,
                reason="no browser is on PATH",
                works=lambda n=name: bool(conda.installed_prefix(n)),
            )
    firefox, gtk, alsa = map(conda.installed_prefix, _FIREFOX_PACKAGES)
    return firefox / "bin/firefox", {
        "LD_LIBRARY_PATH": f"{gtk}/lib:{alsa}/lib",
        "FONTCONFIG_FILE": f"{gtk}/etc/fonts/fonts.conf",
    }


class Browser:
    """``run`` takes the body of an async function. Points are in CSS pixels from the window's corner."""

    def __init__(self, command, environment, folder, log, **options):
        self.folder, self._unread, self._sent = folder, b"", 0
        homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(folder))
        self.process = subprocess.Popen(
            command,
            env=os.environ | homes | environment,
            stderr=log,
            process_group=children.group(),
            **options,
        )

    def wait_for(self, condition):
        deadline = time.monotonic() + _PATIENCE_S
        while not self.run(f"return Boolean({condition})"):
            assert time.monotonic() < deadline, f"the page never came to {condition}"
            time.sleep(0.05)

    def _receive(self):
        self.channel.settimeout(_PATIENCE_S)
        more = self.channel.recv(1 << 20)
        assert more, f"the browser has gone: {(self.folder / 'browser.log').read_text()[-2000:]}"
        self._unread += more

    def _read_until(self, mark):
        while mark not in self._unread:
            self._receive()
        text, _, self._unread = self._unread.partition(mark)
        return text


class Chromium(Browser):
    """By the DevTools protocol, which it reads from file descriptor 3 and writes to 4."""

    def __init__(self, program, folder, log):
        self.channel, theirs = socket.socketpair()
        self._session = {}
        command = [program, *_CHROMIUM_FLAGS, f"--user-data-dir={folder}/profile", "about:blank"]
        with theirs:
            shell = ["/bin/sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh"]
            super().__init__([*shell, *command], {}, folder, log, stdin=theirs, stdout=log)

    def connect(self):
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)

    def quit(self):
        self.channel.sendall(b'{"id": 0, "method": "Browser.close"}\0')

    def open(self, path):
        self.run("window.isStale = true")
        self._call("Page.navigate", url=path.as_uri())
        self.wait_for("!window.isStale && document.readyState === 'complete'")

    def run(self, script):
        expression = f"(async () => {{ {script} }})()"
        found = self._call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def click(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key, shift=False):
        event = {"windowsVirtualKeyCode": _KEYS[key][0]} if key in _KEYS else {"text": key}
        for kind in ("keyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=8 * shift, **event)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)

    def _call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self.channel.sendall(json.dumps(request).encode() + b"\0")
        while (answer := json.loads(self._read_until(b"\0"))).get("id") != self._sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]


class Firefox(Browser):
    """By Marionette, at a free port of this machine that it names in its profile."""

    def __init__(self, program, environment, folder, log):
        self.channel, self._profile = socket.socket(), folder / "profile"
        self._profile.mkdir()
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _FIREFOX_PREFERENCES.items())
        (self._profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", self._profile]
        quiet = {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        super().__init__(command, environment | quiet, folder, log, stdin=subprocess.DEVNULL, stdout=log)

    def connect(self):
        port, deadline = self._profile / "MarionetteActivePort", time.monotonic() + _PATIENCE_S
        while not (port.exists() and port.read_text()):
            is_starting = self.process.poll() is None and time.monotonic() < deadline
            assert is_starting, f"Firefox did not start: {(self.folder / 'browser.log').read_text()[-2000:]}"
            time.sleep(0.1)
        self.channel.connect(("127.0.0.1", int(port.read_text())))
        self._read()
        self._call("WebDriver:NewSession")

    def quit(self):
        self._call("Marionette:Quit", flags=["eForceQuit"])

    def open(self, path):
        self._call("WebDriver:Navigate", url=path.as_uri())

    def run(self, script):
        return self._call("WebDriver:ExecuteScript", script=f"return (async () => {{ {script} }})()")["value"]

    def click(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def press(self, key, shift=False):
        keys = [_KEYS[each][1] if each in _KEYS else each for each in ["Shift"] * shift + [key]]
        downs = [{"type": "keyDown", "value": each} for each in keys]
        self._act("key", downs + [{"type": "keyUp", "value": each} for each in reversed(keys)])

    def resize(self, width, height):
        self._call("WebDriver:SetWindowRect", width=width, height=height)

    def _act(self, device, actions):
        self._call("WebDriver:PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _call(self, method, **params):
        self._sent += 1
        request = json.dumps([0, self._sent, method, params]).encode()
        self.channel.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self._read()
        assert not error, error
        return result

    def _read(self):
        size = int(self._read_until(b":"))
        while len(self._unread) < size:
            self._receive()
        text, self._unread = self._unread[:size], self._unread[size:]
        return json.loads(text)
