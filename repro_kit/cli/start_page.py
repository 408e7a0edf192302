"""Has JupyterLab's own address, /lab, open the start page in place of its launcher."""

import re
from typing import Any

from tornado.httputil import HTTPServerRequest
from tornado.routing import PathMatches, Rule
from tornado.web import RedirectHandler

START_URL = "/lab/tree/start.ipynb"
_WORKSPACE_COMMANDS = {"reset", "clone"}  # in a query, which is then for JupyterLab itself


class _PlainVisit(PathMatches):
    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        return None if _WORKSPACE_COMMANDS & request.query_arguments.keys() else super().match(request)


def lead_to_start_page(server: Any) -> None:
    """The first rule that fits is used, and JupyterLab has added its own already."""
    base = server.base_url.rstrip("/")
    target = {"url": base + START_URL, "permanent": False}
    server.web_app.default_router.rules.insert(
        0, Rule(_PlainVisit(f"{re.escape(base)}/lab/?"), RedirectHandler, target)
    )
