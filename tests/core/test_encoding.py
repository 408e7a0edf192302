"""Bytes to text."""

import pytest

from repro_kit.io.encoding import decode, decode_document

TEXT = "0.5\t“précision” à 5 €\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_any_unicode_file_is_read(encoding):
    assert decode(TEXT.encode(encoding)) == decode_document(TEXT.encode(encoding)) == TEXT


def test_a_big_endian_mark_is_followed():
    assert decode_document(f"\ufeff{TEXT}".encode("utf-16-be")) == TEXT


def test_an_accent_far_into_a_windows_document_is_read():
    text = "plain words\n" * 50_000 + TEXT
    assert decode_document(text.encode("cp1252")) == text


def test_a_bad_byte_in_a_log_costs_one_character():
    assert decode("损失".encode() + b"\xff" + "：0.5".encode()) == "损失\ufffd：0.5"
