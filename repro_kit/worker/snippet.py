"""Running a few lines of the kit's own making, as `python -` would."""

import os

from .channel import Channel, Job
from .forks import Imported


def run(job: Job, channel: Channel) -> None:
    os.chdir(job["folder"])
    if Imported.ahead:
        Imported.ahead.reveal()
    exec(compile(job["source"], "<stdin>", "exec"), {"__name__": "__main__"})
