"""Bytes to text. A file is UTF-8 unless its first bytes show UTF-16 or UTF-32, which json knows how to tell."""

import json


def decode(data: bytes) -> str:
    """For what a program wrote, which may be cut inside a character. Never fails."""
    return data.decode(json.detect_encoding(data), "replace")


def decode_document(data: bytes) -> str:
    """For what a person saved, whole, from an editor or a spreadsheet, perhaps in Windows' own code page."""
    from bs4 import UnicodeDammit

    encodings = [json.detect_encoding(data), "cp1252", "latin-1"]
    return str(UnicodeDammit(data, user_encodings=encodings).unicode_markup) if data else ""
