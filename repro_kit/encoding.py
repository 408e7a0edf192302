"""Bytes to text, however an editor or a shell saved them."""

# Left to choose among all code pages, a detector misreads text that has only a few accents.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode(data: bytes) -> str:
    """Never fails: callers tell a binary file by its control characters."""
    import chardet

    # At each plus sign it searches backwards for UTF-7, which takes hours in a report's base64.
    seen, size = data.replace(b"+", b" "), len(data) + 1
    found = chardet.detect(seen, include_encodings=_ENCODINGS, no_match_encoding="utf-8", max_bytes=size)
    return data.decode(found["encoding"] or "utf-8", "replace")
