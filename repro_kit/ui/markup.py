"""Answers as HTML. All text is escaped, since logs and reports come from strangers.

Styles are written on each element, so that they hold where a notebook's style sheets are stripped.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

from repro_kit.charts.render import VERDICT_COLOURS
from repro_kit.ui.answers import ERROR
from repro_kit.ui.kernel import is_colab

QUIET = "opacity:0.8;font-size:92%"
ALARM = "color:var(--jp-error-color1,#D32F2F)"
_UPSTREAM_LINK = re.compile(r"https://github\.com/(?:apache|dmlc)/[\w./-]*\w")
_LINK_STYLE = "color:var(--jp-content-link-color,#1976D2);text-decoration:underline"
_BACKTICKED = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_CODE_STYLE = "padding:0 3px;font-size:92%;line-height:1;background-color:rgba(128,128,128,0.12)"
_BADGE_COLOURS = VERDICT_COLOURS | {ERROR: "#C62828", "solved": "#007A5A"}
# A page that is not served from localhost or by https has no `navigator.clipboard`, and a frame may be refused it.
_COPY = (
    "const text=this.closest('details').querySelector('pre').textContent;"
    "const say=words=>{this.textContent=words;setTimeout(()=>{this.textContent='Copy'},2000)};"
    "const fill=event=>{event.clipboardData.setData('text/plain',text);event.preventDefault()};"
    "Promise.resolve().then(()=>navigator.clipboard.writeText(text)).then(()=>say('Copied'),()=>{"
    "addEventListener('copy',fill,true);say(document.execCommand('copy')?'Copied':'Not copied');"
    "removeEventListener('copy',fill,true)});return false"
)
# An untrusted notebook loses both the button's script and this rule, and so shows no dead button.
_SHOW_COPY = "<style>.repro-copy[onclick] {display:inline-block !important}</style>"
_COPY_STYLE = (
    "display:none;margin:2px 10px;padding:1px 10px;border:1px solid #888;border-radius:3px;"
    "background-color:transparent;color:inherit;font:inherit;font-size:92%;cursor:pointer"
)


def framed(*parts: str, classes: str = "") -> str:
    # JupyterLab would typeset whatever stands between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore {classes}" style="max-width:900px">{"".join(parts)}</div>'
    )


def paragraph(text: str, style: str = "", opening: str = "") -> str:
    """`opening` is HTML."""
    linked = _UPSTREAM_LINK.sub(
        lambda link: f'<a href="{link[0]}" target="_blank" style="{_LINK_STYLE}">{link[0]}</a>', escape(text)
    )
    linked = _BACKTICKED.sub(rf'<code style="{_CODE_STYLE}">\1</code>', linked)
    look = f"white-space:pre-wrap;overflow-wrap:anywhere;margin:4px 0;line-height:1.45;{style}"
    return f'<p style="{look}">{opening}{linked}</p>' if text or opening else ""


def preformatted(text: str) -> str:
    look = "white-space:pre-wrap;word-break:normal;margin:6px 0;padding:6px 8px;line-height:1.35"
    # HTML drops a carriage return that is written plainly, and a newline straight after <pre>.
    exact = "<span>" + escape(text).replace("\r", "&#13;") + "</span>"
    return f'<pre style="{look};background-color:rgba(128,128,128,0.12)">{exact}</pre>' if text else ""


def badge(name: str) -> str:
    ink = "black" if name == "drifts" else "white"
    look = f"background-color:{_BADGE_COLOURS.get(name, '#6E6E6E')};color:{ink};padding:2px 10px;border-radius:10px"
    return f'<b class="repro-badge" style="{look};white-space:nowrap">{escape(name)}</b> ' if name else ""


def banner(text: str) -> str:
    look = "padding:4px 10px;border-left:4px solid #E69F00;background-color:rgba(230,159,0,0.16)"
    return paragraph(text, look)


def heading(text: str) -> str:
    return paragraph(text, "font-weight:bold;font-size:110%;margin-top:12px")


def folded(title: str, body: str, *, is_open: bool = False, scrolls: bool = True, beside: str = "") -> str:
    """`body` is HTML, and so is what stands `beside` the title."""
    scrolling = f'<div style="max-height:240px;overflow:auto">{body}</div>' if scrolls else body
    tag = "<details open>" if is_open else "<details>"
    return f'{tag}<summary style="cursor:pointer">{escape(title)}{beside}</summary>{scrolling}</details>'


def to_copy(title: str, text: str, *, is_open: bool = False) -> str:
    label = escape(f"Copy {title.lower()}")
    button = f'<button class="repro-copy" title="{label}" style="{_COPY_STYLE}" onclick="{escape(_COPY)}">Copy</button>'
    fold = folded(title, preformatted(text), is_open=is_open, scrolls=False, beside=button)
    return _SHOW_COPY + fold if text else ""


def answer_table(rows: Iterable[tuple[str, str]], verdict: str = "") -> str:
    """The verdict's badge opens the first row."""
    cell = "text-align:left;vertical-align:top;padding:0 16px 0 0;max-width:none"
    row = "background-color:transparent;border-bottom:1px solid rgba(128,128,128,0.25)"
    lines = (
        f'<tr style="{row}"><th style="{cell};width:125px;white-space:nowrap">{paragraph(label)}</th>'
        f'<td style="{cell}">{paragraph(text, opening="" if at else badge(verdict))}</td></tr>'
        for at, (label, text) in enumerate(rows)
    )
    look = "margin:4px 0 6px;width:100%;font-size:inherit;border-collapse:collapse;table-layout:auto"
    return f'<table class="repro-table" style="{look}">{"".join(lines)}</table>'


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    look = "margin-left:0;white-space:nowrap"  # or 3.1e-06 breaks at its minus
    return f'<table style="{look}"><thead>{line("th", header)}</thead>{body}</table>'


def image(png: bytes, text: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    tag = f'<img class="repro-drawn" alt="{escape(text)}" style="max-width:100%" src="{source}">'
    return f'<div style="max-width:740px">{tag}</div>'


def file_links(title: str, path: str) -> str:
    if is_colab():
        return paragraph(f"The {title} is {os.path.abspath(path)}. Download it from Colab's Files pane.")
    address, name = quote(os.path.relpath(path)), escape(os.path.basename(path))
    opens = f'<a href="{address}" style="{_LINK_STYLE}">{escape(path)}</a>'
    saves = f'<a href="{address}" download="{name}" style="{_LINK_STYLE}">download</a>'
    return paragraph("", opening=f"The {escape(title)}: {opens} ({saves})")
