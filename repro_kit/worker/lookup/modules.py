"""Modules that a stack cannot import."""

from ..script.callers import owner
from .site import Site


def lacks_module(site: Site) -> bool:
    """The import was itself the lookup. MXNet's import of a part of itself, long after its own, is a slip."""
    if not isinstance(site.error, (ImportError, SyntaxError)):
        return False
    if isinstance(site.error, SyntaxError) and not str(site.error.filename).startswith("<"):
        return True  # a file that is written for a newer Python
    doings = zip(site.frames, site.instructions())
    is_imported_by_another = any(
        doing.startswith("IMPORT_") and owner(frame) != "mxnet" for frame, doing in doings
    )
    was_searched_for = bool(getattr(site.error, "name", None)) and not _is_asked_by_mxnet(site)
    return is_imported_by_another or was_searched_for


def _is_asked_by_mxnet(site: Site) -> bool:
    owners = [owner(frame) for frame in site.frames if owner(frame) not in ("python", "kit")]
    return owners[-1:] == ["mxnet"]
