"""Letting a packed libmxnet.so throw, in every Python that a stack starts. This folder is first on PYTHONPATH.

UPX leaves a library with program headers that cover only its compressed form. A libgcc that finds a function's
unwinding tables through those headers finds none, so every error in MXNet aborts the process. The unpacked tables
are in memory all the same, and libgcc can be told where.
"""

import os
import sys

_PT_LOAD, _PT_GNU_EH_FRAME = 1, 0x6474E550
_TABLES_ARE_AT_AN_OFFSET = b"\x01\x1b"  # how .eh_frame_hdr begins: version 1, then DW_EH_PE_pcrel | sdata4


class _WaitForTheLibrary:
    """A finder that finds nothing. MXNet imports more of itself once it has loaded its library."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        library = name.startswith("mxnet.") and getattr(sys.modules.get("mxnet.base"), "_LIB", None)
        if hasattr(library, "_handle") and "_was_looked_at" not in vars(library):
            vars(library)["_was_looked_at"] = True
            _register_lost_tables(library)


def _register_lost_tables(library: object) -> None:
    """A library's handle also finds the functions of the libraries that it links to."""
    import ctypes

    needed = [getattr(library, name, None) for name in ("MXGetLastError", "dladdr", "__register_frame")]
    in_mxnet, locate, register = needed
    found = (ctypes.c_size_t * 4)()  # a Dl_info, whose second field is where the library starts
    if in_mxnet and locate and register and locate(in_mxnet, found):
        tables = _lost_tables(found[1])
        if tables:
            register(ctypes.c_void_p(tables))


def _lost_tables(start: int) -> int:
    """The address of .eh_frame if no segment of the library covers it, and otherwise 0."""
    from ctypes import string_at
    from struct import iter_unpack, unpack

    offset, size, count = unpack("<32xQ14xHH", string_at(start, 58))  # e_phoff, e_phentsize and e_phnum
    headers = list(iter_unpack("<I12xQ16xQ8x", string_at(start + offset, size * count)))
    loaded = [range(address, address + length) for kind, address, length in headers if kind == _PT_LOAD]
    for kind, address, _ in headers:
        if kind == _PT_GNU_EH_FRAME and not any(address in segment for segment in loaded):
            layout, distance = unpack("<2s2xi", string_at(start + address, 8))
            return start + address + 4 + distance if layout == _TABLES_ARE_AT_AN_OFFSET else 0
    return 0


def _give_way() -> None:
    """Import the sitecustomize that this one hides. With none, that raises what Python expects then."""
    here = os.path.dirname(os.path.abspath(__file__))
    taken = [(index, folder) for index, folder in enumerate(sys.path) if os.path.abspath(folder) == here]
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    del sys.modules["sitecustomize"]
    try:
        __import__("sitecustomize")
    finally:
        for index, folder in taken:  # since a script may make a child's PYTHONPATH from sys.path
            sys.path.insert(index, folder)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _WaitForTheLibrary())
    _give_way()
