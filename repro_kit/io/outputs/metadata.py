"""Where each file format keeps the name of the program that wrote it: how to put a mark there, and read it."""

import io
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from html.parser import HTMLParser
from xml.etree import ElementTree


class Format(ABC):
    """Reading a file that is not of this format may raise any error."""

    @abstractmethod
    def with_mark(self, content: bytes, mark: str) -> bytes: ...

    @abstractmethod
    def read_mark(self, content: bytes) -> str: ...

    def body(self, content: bytes) -> bytes:
        """What an edit would change. It leaves out the mark, and line ends, which git may convert."""
        return b"\n".join(content.replace(self.read_mark(content).encode(), b"").splitlines())


class _Png(Format):
    def with_mark(self, content: bytes, mark: str) -> bytes:
        from PIL import Image, PngImagePlugin

        picture, chunks, out = Image.open(io.BytesIO(content)), PngImagePlugin.PngInfo(), io.BytesIO()
        chunks.add_text("Software", mark)
        picture.save(out, "PNG", pnginfo=chunks, dpi=picture.info.get("dpi"))
        return out.getvalue()

    def read_mark(self, content: bytes) -> str:
        from PIL import Image

        return str(Image.open(io.BytesIO(content), formats=["PNG"]).info["Software"])

    def body(self, content: bytes) -> bytes:
        """The pixels, since a paint program may keep the mark."""
        from PIL import Image

        return Image.open(io.BytesIO(content)).convert("RGBA").tobytes()


class _Svg(Format):
    def with_mark(self, content: bytes, mark: str) -> bytes:
        drawing, end, rest = content.rpartition(b"</svg>")
        return drawing + f"<metadata>{mark}</metadata>".encode() + end + rest

    def read_mark(self, content: bytes) -> str:
        return ElementTree.fromstring(content).findtext("{http://www.w3.org/2000/svg}metadata", "")


class _GeneratorTag(HTMLParser):
    content = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "meta" and ("name", "generator") in attrs:
            self.content = dict(attrs).get("content") or ""


class _Html(Format):
    def with_mark(self, content: bytes, mark: str) -> bytes:
        return content.replace(b"<title>", f'<meta name="generator" content="{mark}">\n<title>'.encode(), 1)

    def read_mark(self, content: bytes) -> str:
        generator = _GeneratorTag()
        generator.feed(content.decode())
        return generator.content


class _Notebook(Format):
    def with_mark(self, content: bytes, mark: str) -> bytes:
        notebook = json.loads(content)
        notebook["metadata"]["generator"] = mark
        return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False).encode() + b"\n"

    def read_mark(self, content: bytes) -> str:
        return str(json.loads(content)["metadata"]["generator"])

    def body(self, content: bytes) -> bytes:
        """The cells and their outputs. Jupyter changes the metadata of a notebook that was only looked at."""
        parts = ("cell_type", "source", "outputs", "attachments")
        cells = [[cell.get(part) for part in parts] for cell in json.loads(content)["cells"]]
        return json.dumps(cells, sort_keys=True).encode()


@dataclass(frozen=True)
class _ClosingComment(Format):
    """On the last line, so that the text above keeps its line numbers."""

    opening: str
    closing: str = ""

    def with_mark(self, content: bytes, mark: str) -> bytes:
        return content + f"\n{self.opening}{mark}{self.closing}\n".encode()

    def read_mark(self, content: bytes) -> str:
        for line in reversed(content.decode().splitlines()):
            if line.startswith(self.opening) and line.endswith(self.closing):
                return line.removeprefix(self.opening).removesuffix(self.closing)
        return ""


FORMATS: dict[str, Format] = {
    ".png": _Png(),
    ".svg": _Svg(),
    ".html": _Html(),
    ".ipynb": _Notebook(),
    ".md": _ClosingComment("<!-- ", " -->"),
    ".py": _ClosingComment("# "),
}
