"""Other programs and the network, through which a run can depend on things that no hook sees."""

import _posixsubprocess
import os
import socket
import subprocess
from typing import Any

from ..wrapping import replace
from .callers import is_python, user_behind
from .files import Files

_LAST_WORDS = 2000


def hook_other_programs(files: Files) -> None:
    communicate, connect = subprocess.Popen.communicate, socket.socket.connect

    def hook_start(module: Any, name: str) -> None:
        start = getattr(module, name)

        def starting(*args: Any, **kwargs: Any) -> Any:
            with files.guard():
                if user_behind(is_python):  # imports start programs too, to ask about the machine
                    files.note("unseen", "program")
            return start(*args, **kwargs)

        replace(module, name, starting)

    def communicating(self: Any, *args: Any, **kwargs: Any) -> Any:
        """A failed program's complaint may be of a denied write, and the script need not print it."""
        outputs = communicate(self, *args, **kwargs)
        with files.guard():
            for output in filter(None, outputs if self.returncode else ()):
                files.note("complaint", os.fsdecode(output[-_LAST_WORDS:]))
        return outputs

    def connecting(self: Any, address: Any) -> None:
        with files.guard():
            if self.family != socket.AF_UNIX:
                files.note("unseen", "network")
        connect(self, address)

    def looking_up(*args: Any, **kwargs: Any) -> Any:
        """An outage may end here, before there is anything to connect to."""
        files.note("unseen", "network")
        return look_up(*args, **kwargs)

    look_up = socket.getaddrinfo
    replace(socket, "getaddrinfo", looking_up)
    hook_start(_posixsubprocess, "fork_exec")  # under both subprocess and multiprocessing
    for name in ("system", "execv", "execve"):
        hook_start(os, name)
    replace(subprocess.Popen, "communicate", communicating)
    replace(socket.socket, "connect", connecting)
