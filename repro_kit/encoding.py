"""Bytes to text, however an editor or a shell saved them."""

# Left to choose among all code pages, a detector misreads text that has only a few accents.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode(data: bytes) -> str:
    """Never fails: callers tell a binary file by its control characters."""
    import chardet

    # Without the plus signs, each of which sends its search for UTF-7 back through a whole base64 picture.
    found = chardet.detect(
        data.replace(b"+", b" "),
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        max_bytes=len(data) + 1,
    )
    return data.decode(found["encoding"] or "utf-8", "replace")
