"""The files that a script reads."""

import builtins
import io
import os
import sys
from typing import Any, Set

from ..channel import Channel


def report_opened_files(channel: Channel) -> None:
    """The host hashes them, so that a changed data file is never answered from the cache."""
    plain_open = builtins.open
    reported: Set[Any] = set()

    def open_and_report(file: Any, *args: Any, **kwargs: Any) -> Any:
        opened = plain_open(file, *args, **kwargs)
        if file not in reported:
            reported.add(file)
            report_file(channel, file)
        return opened

    builtins.open = io.open = open_and_report


def report_file(channel: Channel, file: Any) -> None:
    if isinstance(file, (str, os.PathLike)):
        path = os.path.abspath(os.fsdecode(file))
        if not path.startswith(
            (sys.prefix + os.sep, sys.base_prefix + os.sep, "/proc/", "/sys/", "/dev/", "/etc/")
        ):
            channel.send("file", path=path)
