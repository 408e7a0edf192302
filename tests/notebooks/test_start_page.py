"""Where a visitor lands, and what the start page offers first."""

import re
import urllib.request

import nbformat
from support import ROOT

from repro_kit.core.workloads import WORKLOADS
from tools.lab_driver import TOKEN, lab_server


def test_the_servers_lab_address_leads_to_the_start_page(tmp_path):
    def landing(path):
        request = urllib.request.Request(url + path, headers={"Authorization": f"token {TOKEN}"})
        with urllib.request.urlopen(request) as reply:
            return reply.url.removeprefix(url)

    with lab_server(tmp_path) as url:
        for path in ("/", "/lab", "/lab/"):
            assert landing(path).rstrip("?") == "/lab/tree/start.ipynb"
        assert landing(f"/lab?token={TOKEN}") == f"/lab/tree/start.ipynb?token={TOKEN}"
        for path in ("/lab/tree/nmt.ipynb", "/lab?reset"):
            assert landing(path) == path


def test_the_built_in_models_come_first():
    page = nbformat.read(ROOT / "notebooks" / "start.ipynb", 4).cells[0].source
    assert set(re.findall(r"\]\((.*?)\.ipynb\)", page)[: len(WORKLOADS)]) == set(WORKLOADS)
