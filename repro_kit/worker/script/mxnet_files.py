"""The files that MXNet's C++ opens itself, watched."""

import contextlib
import functools
import os
from typing import Any, Callable

import mxnet as mx

from ..wrapping import replace
from .files import Files
from .python_files import whole_path

Watcher = Callable[..., None]


def hook_mxnet_files(files: Files) -> None:
    def local(name: Any) -> str:
        if "://" in os.fsdecode(name):
            files.note("unseen", "network")
            return ""
        return whole_path(name)

    def reading(name: Any) -> None:
        if local(name):
            files.sees("read", local(name))

    def writing(name: Any) -> None:
        if local(name):
            files.changes(local(name), keeps_content=False)

    def failed_to_write(name: Any) -> None:
        """Old releases do not say why, so Python's open() is asked, which notes a denial."""
        with contextlib.suppress(OSError):
            os.close(os.open(local(name), os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))

    def creating_iterator(handle: Any, count: Any, keys: Any, values: Any, out: Any) -> None:
        for key, value in zip(keys, values):
            if os.path.isdir(value) or b";" in value:  # a folder or a list of files
                files.note("unseen", "iterator")
            if os.path.exists(value):
                reading(value)
            elif key == b"mean_img" and value:  # which it then computes and saves
                writing(value)

    def configuring_profiler(first: Any, second: Any, *rest: Any) -> None:
        if not rest:  # before 1.2 it takes a mode and the file
            writing(second.value)
            return
        for key, value in zip(second, rest[0]):
            if key == b"filename":
                writing(value)

    def loading_library(name: Any, *rest: Any) -> None:
        reading(name.value)
        files.note("unseen", "library")

    hook = functools.partial(_hook, files)
    for function in ("MXNDArrayLoad", "MXSymbolCreateFromFile", "MXRecordIOReaderCreate"):
        hook(function, lambda name, *rest: reading(name.value))
    for function in ("MXNDArraySave", "MXNDArrayLegacySave", "MXRecordIOWriterCreate"):
        hook(
            function, lambda name, *rest: writing(name.value), lambda name, *rest: failed_to_write(name.value)
        )
    hook(
        "MXSymbolSaveToFile", lambda _, name: writing(name.value), lambda _, name: failed_to_write(name.value)
    )
    hook("MXDataIterCreateIter", creating_iterator)
    hook("MXSetProfilerConfig", configuring_profiler)
    hook("MXSetProcessProfilerConfig", configuring_profiler)
    hook("MXLoadLib", loading_library)
    _hook_images(files, reading)


def _hook(files: Files, name: str, before: Watcher, after_failure: Watcher = lambda *args: None) -> None:
    function: Any = getattr(mx.base._LIB, name, None)

    def call(*args: Any) -> Any:
        with files.guard():
            before(*args)
        status = function(*args)
        if status:
            with files.guard():
                after_failure(*args)
        return status

    if function is not None:
        replace(mx.base._LIB, name, call)


def _hook_images(files: Files, reading: Watcher) -> None:
    operators: Any = getattr(mx.nd, "_internal", None)
    read_image: Any = getattr(operators, "_cvimread", None)

    def reading_image(*args: Any, **kwargs: Any) -> Any:
        with files.guard():
            reading(args[0] if args else kwargs.get("filename", ""))
        return read_image(*args, **kwargs)

    if read_image:
        replace(operators, "_cvimread", reading_image)
