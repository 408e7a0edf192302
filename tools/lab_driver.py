"""JupyterLab, started by `repro-kit lab`, in a headless Chromium that refuses every non-local request."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Locator, Page, Route, expect, sync_playwright

from repro_kit.investigate.registry import SEARCHES

PATIENCE = 240_000  # milliseconds; a first run installs a stack
TOKEN = "test"
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


@contextmanager
def lab_server(
    folder: Path, command: Sequence[str | Path] = (sys.executable, "-m", "repro_kit")
) -> Iterator[str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR")
    own = {name: str(folder / f".{name.lower()}") for name in places}
    set_autosave(folder, None)  # one that meets a test's own save opens a dialog
    options = [
        *("--no-browser", f"--port={port}", "--ip=127.0.0.1", f"--IdentityProvider.token={TOKEN}"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = folder / ".lab.log"
    with log.open("w") as output:
        words = [*command, "lab", "--folder", folder, *options]
        server = subprocess.Popen(words, stdout=output, stderr=output, env=os.environ | own)
    try:
        url = f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + PATIENCE / 1000
        while not _answers(f"{url}/api"):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.3)
        yield url
    finally:
        server.terminate()
        server.wait(60)


def set_autosave(folder: Path, seconds: int | None) -> None:
    """For the pages that are loaded from now on."""
    settings = folder / ".jupyter_config_dir/lab/user-settings/@jupyterlab/docmanager-extension"
    settings.mkdir(parents=True, exist_ok=True)
    values = {"autosave": True, "autosaveInterval": seconds} if seconds else {"autosave": False}
    (settings / "plugin.jupyterlab-settings").write_text(json.dumps(values))


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


class Area:
    """A part of the page, whose controls are found by what they say."""

    def __init__(self, page: Page, root: Locator) -> None:
        self.page, self._root = page, root

    def button(self, name: str) -> Locator:
        return self._root.locator(
            "button.jupyter-button:visible", has_text=re.compile(rf"^\s*{name}\b")
        ).first

    def icon(self, tooltip: str) -> Locator:
        return self._root.get_by_title(tooltip, exact=True)

    def control(self, label: str) -> Locator:
        return self._root.locator(".repro-live").get_by_label(label, exact=True).locator("visible=true").first

    def choose(self, label: str, option: str) -> None:
        self.control(label).select_option(label=option)

    def search(self, verb: str) -> None:
        self.choose("More questions", f"{SEARCHES[verb].question} ({verb})")

    def copy(self, what: str) -> str:
        """Presses its Copy button, and returns what the clipboard then holds."""
        button = self.icon(f"Copy {what}").locator("visible=true")
        button.click()
        expect(button).to_have_text("Copied")
        self.page.context.grant_permissions(["clipboard-read"])
        copied = str(self.page.evaluate("navigator.clipboard.readText()"))
        self.page.context.clear_permissions()
        return copied

    def type(self, label: str, text: str) -> None:
        self.control(label).fill(text)
        self.control(label).blur()

    def upload(self, button: str, *files: Path) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def text(self, text: str | re.Pattern[str]) -> Locator:
        """Only what is visible counts, since a live panel's saved view is in the page too."""
        return self._root.locator(".jp-OutputArea").get_by_text(text).locator("visible=true")

    def sees(self, text: str | re.Pattern[str]) -> None:
        expect(self.text(text).first).to_be_visible()

    def misses(self, text: str | re.Pattern[str]) -> None:
        expect(self.text(text)).to_have_count(0)


class Lab(Area):
    def __init__(self, page: Page, url: str) -> None:
        super().__init__(page, page.locator("body"))
        self.url = url
        self.refused: list[str] = []
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.route(lambda address: urlsplit(address).hostname != "127.0.0.1", self._refuse)

    def _refuse(self, route: Route) -> None:
        self.refused.append(route.request.url)
        route.abort()

    def open(self, notebook: str, *, kernel: bool = True) -> None:
        """In a page that is loaded anew."""
        self.page.goto(f"{self.url}/lab?reset&token={TOKEN}")
        self._wait_for_app()
        self.open_tab(notebook, kernel=kernel)

    def open_tab(self, notebook: str, *, kernel: bool = True) -> None:
        self.command("application:close-all")
        preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
        self.command("docmanager:open", path=notebook, **preference)
        self.page.locator(".jp-Notebook .jp-Cell:visible").first.wait_for()
        if kernel:
            self.wait_for_kernel()

    def reload(self) -> None:
        self.page.reload()
        self._wait_for_app()
        self.wait_for_kernel()

    def restart_kernel(self) -> None:
        self._await("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def run_in_kernel(self, code: str) -> None:
        self._await(f"{_KERNEL}.requestExecute({json.dumps({'code': code})}).done")

    def wait_for_kernel(self) -> None:
        self.page.wait_for_function(f"{_KERNEL}?.status === 'idle'")

    def _wait_for_app(self) -> None:
        self.page.wait_for_function("window.jupyterapp")
        self._await("jupyterapp.restored")
        self.page.add_style_tag(content=".Toastify {display: none}")  # JupyterLab's offer of news

    def set_theme(self, name: str) -> None:
        self.command("apputils:change-theme", theme=name)
        self.page.locator(f'body[data-jp-theme-name="{name}"]').wait_for(state="attached")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def save(self) -> None:
        self._await("jupyterapp.shell.currentWidget.context.save()")

    def command(self, name: str, **arguments: object) -> None:
        self._await(f"jupyterapp.commands.execute({json.dumps(name)}, {json.dumps(arguments)})")

    def _await(self, promise: str) -> None:
        """Unlike `evaluate`, this gives up in the end."""
        self.page.wait_for_function(f"{promise}.then(() => true)")

    def cell(self, index: int) -> Area:
        return Area(self.page, self._root.locator(".jp-Notebook:visible .jp-Cell").nth(index))


@contextmanager
def browser_on(url: str) -> Iterator[Lab]:
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield Lab(browser.new_page(viewport={"width": 1100, "height": 2000}), url)
