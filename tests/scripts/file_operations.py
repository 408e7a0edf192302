"""Common file operations, each in a folder of its own. It prints what each one saw, to be held against a bare run.

It is Python 3.6, and imports MXNet last, so that a spawned child starts quickly.
"""

import bz2
import ctypes
import fcntl
import fileinput
import glob
import gzip
import lzma
import mmap
import multiprocessing
import os
import pathlib
import pickle
import shelve
import shutil
import sqlite3
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile

import numpy as np

P = pathlib.Path


def sh(command):
    return subprocess.check_output(command, shell=True, universal_newlines=True).split()


def write(name, text="new", mode="w"):
    with open(name, mode) as file:
        file.write(text)


def tree():
    return sorted((str(path), path.is_file() and path.stat().st_size) for path in P().rglob("*"))


def compress(module):
    with module.open("a.txt", "wb") as file:
        file.write(b"packed")
    with module.open("a.txt") as file:
        return file.read()


def insert():
    with sqlite3.connect("rows.db") as rows:
        rows.execute("insert into t values (1)")
        return rows.execute("select count(*) from t").fetchall()


def spawn():
    child = multiprocessing.get_context("spawn").Process(target=write, args=("a.txt", "by a child"))
    child.start()
    child.join()
    return P("a.txt").read_text()


def pool_removes():
    with multiprocessing.Pool(2) as pool:
        pool.map(os.remove, glob.glob("out/run1/*"))


def move_to_a_temporary_folder():
    return sorted(os.listdir(shutil.move("data", tempfile.mkdtemp())))


def replace_from_a_temporary_file():
    with tempfile.NamedTemporaryFile("w", delete=False) as file:
        file.write("whole")
    os.replace(file.name, "a.txt")


def map_into_memory():
    with open("a.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:1] = b"Z"
    return P("a.txt").read_text()


def edit_in_place():
    with fileinput.input("a.txt", inplace=True) as lines:
        for line in lines:
            sys.stdout.write(line.upper())
    return P("a.txt").read_text()


def lock():
    with open("a.txt", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def by_descriptor():
    folder = os.open("data", os.O_RDONLY)
    os.rename("x.csv", "y.csv", src_dir_fd=folder, dst_dir_fd=folder)
    os.close(os.open("z", os.O_CREAT | os.O_WRONLY, dir_fd=folder))


def tar():
    with tarfile.open("t.tar", "w") as archive:
        archive.add("data")
        archive.add("link")
    with tarfile.open("t.tar") as archive:
        archive.extractall("unpacked")
        return sorted((each.name, each.issym()) for each in archive)


def zipped():
    with zipfile.ZipFile(shutil.make_archive("z", "zip", "data")) as archive:
        archive.extractall("out")
    os.remove("z.zip")


def shelf():
    with shelve.open("shelf") as kept:
        kept["a"] = 1
        return dict(kept)


def c_code():
    libc = ctypes.CDLL(None)
    return libc.truncate(b"a.txt", ctypes.c_long(1)), libc.unlink(b"data/x.csv")


def checkpoint():
    import mxnet as mx

    mx.nd.save("a.txt", [mx.nd.ones(2)])
    mx.sym.Variable("a").save("out/run1/1.params")
    return mx.nd.load("a.txt")[0].asnumpy(), mx.sym.load("out/run1/1.params").name


def records():
    import mxnet as mx

    writer = mx.recordio.MXRecordIO("data/x.csv", "w")
    writer.write(b"a record")
    writer.close()
    return mx.recordio.MXRecordIO("data/x.csv", "r").read()


OPERATIONS = {
    "rm in a shell script": lambda: os.system("sh clean.sh"),
    "bz2": lambda: compress(bz2),
    "gzip": lambda: compress(gzip),
    "lzma": lambda: compress(lzma),
    "move to a temporary folder": move_to_a_temporary_folder,
    "replace from a temporary file": replace_from_a_temporary_file,
    "sqlite": insert,
    "spawn": spawn,
    "pool": pool_removes,
    "child with the whole path": lambda: sh('echo 1 > "$(pwd)/a.txt"'),
    "newest by ctime": lambda: max(glob.glob("out/run1/*"), key=os.path.getctime),
    "newest by mtime": lambda: max(glob.glob("out/run1/*"), key=os.path.getmtime),
    "islink": lambda: (os.path.islink("link"), os.path.islink("a.txt"), os.readlink("link")),
    "find": lambda: sorted(sh("find data -type f")),
    "append": lambda: write("a.txt", mode="a"),
    "update": lambda: write("a.txt", "X", "r+"),
    "exclusive": lambda: write("a.txt", mode="x"),
    "write through a link": lambda: write("link"),
    "write in an absent folder": lambda: write("absent/a"),
    "write to a folder": lambda: write("data"),
    "write to a read-only file": lambda: write("read only"),
    "write to /dev/null": lambda: write(os.devnull),
    "truncate": lambda: os.truncate("a.txt", 2),
    "remove": lambda: os.remove("a.txt"),
    "remove an absent file": lambda: os.remove("absent"),
    "remove a link": lambda: os.remove("link"),
    "rmdir of a full folder": lambda: os.rmdir("data"),
    "rmtree and make again": lambda: (shutil.rmtree("out"), os.makedirs("out/run1")),
    "mkdir of an existing folder": lambda: os.mkdir("out"),
    "makedirs": lambda: os.makedirs("out/run2/deep", exist_ok=True),
    "rename a file": lambda: os.rename("a.txt", "data/b.txt"),
    "rename a folder": lambda: os.rename("out", "out.old"),
    "rename onto a full folder": lambda: os.rename("out", "data"),
    "rename a folder by pathlib": lambda: P("out/run1").rename("data/run1"),
    "mv": lambda: sh("mv out old"),
    "cp": lambda: sh("cp -a data more"),
    "sed": lambda: sh("sed -i s/a/b/ a.txt && cat a.txt"),
    "run a program of the project": lambda: sh("./clean.sh"),
    "copy2": lambda: (shutil.copy2("a.txt", "b.txt"), os.path.getmtime("b.txt")),
    "copytree": lambda: shutil.copytree("data", "again"),
    "copy onto itself": lambda: shutil.copy("a.txt", "link"),
    "symlink": lambda: (os.symlink("out/run1/2.params", "best"), P("best").read_text()),
    "hard link": lambda: (os.link("a.txt", "b.txt"), os.stat("b.txt").st_nlink),
    "hard link elsewhere": lambda: os.link("a.txt", os.path.join(tempfile.mkdtemp(), "a")),
    "samefile": lambda: os.path.samefile("link", "a.txt"),
    "realpath": lambda: os.path.relpath(os.path.realpath("link")),
    "chmod": lambda: (os.chmod("a.txt", 0o600), stat.filemode(os.stat("a.txt").st_mode)),
    "modes": lambda: [stat.filemode(os.lstat(name).st_mode) for name in ("data", "clean.sh", "read only")],
    "access": lambda: [os.access(name, os.W_OK) for name in ("a.txt", "read only", "absent")],
    "utime": lambda: (os.utime("a.txt", (5, 5)), os.path.getmtime("a.txt")),
    "touch": lambda: P("new").touch(),
    "folder's time": lambda: os.path.getmtime("data"),
    "owner": lambda: (os.getuid(), os.getgid(), os.stat("a.txt").st_uid),
    "walk": lambda: sorted((top, sorted(files)) for top, _, files in os.walk(".")),
    "scandir": lambda: sorted((each.name, each.is_symlink(), each.is_dir()) for each in os.scandir()),
    "descriptors": by_descriptor,
    "bytes": lambda: (write(b"caf\xe9"), os.remove(b"caf\xe9")),
    "fifo": lambda: (os.mkfifo("pipe"), P("pipe").is_fifo()),
    "mmap": map_into_memory,
    "fileinput": edit_in_place,
    "flock": lock,
    "tar": tar,
    "zip": zipped,
    "shelve": shelf,
    "pickle": lambda: P("a.txt").write_bytes(pickle.dumps([1])),
    "numpy": lambda: (np.save("out/x", np.loadtxt("data/x.csv", delimiter=",")), np.load("out/x.npy").sum()),
    "memmap": lambda: np.memmap("a.txt", "uint8", "r+").fill(65),
    "C code": c_code,
    "MXNet checkpoint": checkpoint,
    "MXNet records": records,
}

if __name__ == "__main__":
    import mxnet  # noqa: F401

    top, lines = os.getcwd(), []
    for number, (name, operation) in enumerate(OPERATIONS.items()):
        os.chdir(os.path.join(top, "cases", str(number)))
        try:
            outcome = operation()
        except (OSError, sqlite3.Error) as error:
            outcome = type(error).__name__
        lines.append(f"{name}: {outcome!r} leaves {tree()}\n")
    write(os.path.join(top, "seen.txt"), "".join(lines))
