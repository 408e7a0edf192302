"""Regenerate data/catalog/cuda.json and the tables of docs/gpu.md.

    python -m tools.pin_cuda [--tables-only]

It downloads about 25 GB, one package at a time, and needs 8 GB of disk and binutils' readelf.
Measurements are kept by hash in the kit's cache, so a second run downloads only what is new.
"""

import argparse
import asyncio
import hashlib
import json
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import httpx2
import rattler
from packaging.version import Version
from rattler.exceptions import SolverError
from unearth import Package, PackageFinder, TargetPython

from repro_kit.io.paths import data_dir, home
from repro_kit.stacks.card import Card
from repro_kit.stacks.cuda import CudaBuild, base_release, builds, choose_build, releases_for
from tools import fatbin

Json = dict[str, Any]

# The wheels to pin, and the toolkits that each runs on. The others add no card and no driver: cu111
# to cu117 have the architectures of cu112.
TOOLKITS = {
    "mxnet-cu92": ["9.2"],
    "mxnet-cu100": ["10.0"],
    "mxnet-cu101": ["10.1"],
    "mxnet-cu102>=2.0.0b1": ["10.2"],  # For Kepler: its cu101 needs a cuDNN 8 that 10.1 does not have.
    "mxnet-cu110": ["11.0"],
    "mxnet-cu112": ["11.2", "11.8"],  # 11.8 is the first to know Ada.
}
# Not measured: the driver that NVIDIA shipped with each toolkit. An older 11.x driver can load
# the libraries, but not the PTX that MXNet compiles as it runs.
MIN_DRIVER = {
    "9.2": "396.37",
    "10.0": "410.48",
    "10.1": "418.39",
    "10.2": "440.33",
    "11.0": "450.51",
    "11.2": "460.27",
    "11.8": "520.61",
}
# The libraries of each toolkit's day, where later ones would also install.
CONTEMPORARY = {"11.0": {"cudnn": "8.0", "nccl": "2.9"}, "11.2": {"cudnn": "8.1", "nccl": "2.12"}}
# What comes with glibc or with the driver.
SYSTEM_LIBRARY = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|cuda|nvidia-ml))\.so")
GENERATIONS = [
    ("Kepler", "K520, K40, K80", [(3, 0), (3, 5), (3, 7)]),
    ("Maxwell", "M60, GTX 980", [(5, 0), (5, 2)]),
    ("Pascal", "P100, GTX 1080", [(6, 0), (6, 1)]),
    ("Volta", "V100", [(7, 0)]),
    ("Turing", "T4, RTX 2080", [(7, 5)]),
    ("Ampere", "A100", [(8, 0)]),
    ("Ampere", "A10, RTX 3090", [(8, 6)]),
    ("Ada", "L4, RTX 4090", [(8, 9)]),
    ("Hopper", "H100", [(9, 0)]),
]


def remembered(key: str, measure: Callable[[], Json]) -> Json:
    file = home() / "pin-cuda" / f"{key}.json"
    if not file.exists():
        result = measure()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(result))
    kept: Json = json.loads(file.read_text())
    return kept


def find_wheels(requirement: str) -> list[Package]:
    """The last post release of each release."""
    finder = PackageFinder(target_python=TargetPython(py_ver=(3, 6)), only_binary=[":all:"])
    found = sorted(
        finder.find_matches(requirement, allow_prereleases=True),
        key=lambda package: Version(package.version or ""),
    )
    return list({base_release(package.version or ""): package for package in found}.values())


def measure_wheel(package: Package, sha256: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(folder, "download.whl")
        download = httpx2.stream("GET", package.link.url, follow_redirects=True, timeout=300)
        with download as response, wheel.open("wb") as target:
            target.writelines(response.raise_for_status().iter_bytes(1 << 20))
        with wheel.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise SystemExit(f"{package.link.filename} does not have the hash that the index gives")
        with zipfile.ZipFile(wheel) as archive:
            members = [name for name in archive.namelist() if re.search(r"\.so[.\d]*$", name)]
            archive.extractall(folder, members)
        bundled = {Path(name).name: Path(folder, name) for name in members}
        # Old wheels link cuDNN and NCCL in, and those have architectures of their own.
        own = [
            code for code, marked in fatbin.units(bundled["libmxnet.so"], (b"mxnet", b"mshadow")) if marked
        ]
        needed = {name for library in bundled.values() for name in fatbin.needed(library)}
        return {
            "size": wheel.stat().st_size,
            "sass": sorted(set.intersection(*(code.sass for code in own))),
            "ptx": sorted(set.intersection(*(code.ptx for code in own))),
            "needs": sorted(needed - set(bundled)),
        }


def solve(specs: list[str]) -> list[rattler.RepoDataRecord]:
    # The wheels' own floor, whatever this machine has.
    glibc = rattler.GenericVirtualPackage(
        rattler.PackageName("__glibc"), rattler.Version("2.17"), rattler.BuildString("0")
    )
    solving = rattler.solve(
        ["conda-forge"], specs, platforms=["linux-64", "noarch"], virtual_packages=[glibc]
    )
    return sorted(asyncio.run(solving), key=lambda record: record.file_name)


def measure_package(record: rattler.RepoDataRecord) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "prefix")
        asyncio.run(rattler.install([record], prefix, cache_dir=Path(folder, "cache"), show_progress=False))
        libraries = sorted(prefix.glob("lib/*.so*"))
        kernels = [
            library
            for library in libraries
            if not library.is_symlink() and re.match(r"libcublas\.|libcudnn(_ops_infer)?\.", library.name)
        ]
        sass = {sass for library in kernels for code, _ in fatbin.units(library) for sass in code.sass}
        measured: Json = {"provides": [library.name for library in libraries], "sass": sorted(sass)}
        if record.name.normalized == "cudatoolkit":
            measured["nvrtc"] = fatbin.nvrtc_targets(prefix / "lib")
        return measured


def library_specs(cuda: str, needs: Iterable[str]) -> list[str]:
    specs = [f"cudatoolkit {cuda}.*"]
    for name in needs:
        if found := re.fullmatch(r"lib(cudnn|nccl)\.so\.(\d+)", name):
            version = CONTEMPORARY.get(cuda, {}).get(found[1], found[2])
            specs.append(f"{found[1]} {version}.*")
        elif name == "libz.so.1":
            specs.append("libzlib 1.*")
    return specs


class Catalog:
    def __init__(self) -> None:
        self.wheels: list[Json] = []
        self.libraries: dict[str, Json] = {}
        self.packages: dict[str, Json] = {}

    def add_wheel(self, package: Package, toolkits: list[str]) -> None:
        sha256 = (package.link.hashes or {})["sha256"]
        measured = remembered(sha256, lambda: measure_wheel(package, sha256))
        pin = {
            "package": package.name,
            "version": package.version,
            "file": package.link.filename,
            "sha256": sha256,
        }
        pin["size"] = measured.pop("size")
        measured["needs"] = [need for need in measured["needs"] if not SYSTEM_LIBRARY.match(need)]
        print(package.name, package.version, measured, flush=True)
        labels = [label for cuda in toolkits if (label := self.add_libraries(cuda, measured["needs"]))]
        if labels:
            self.wheels.append({"pin": pin, **measured, "libraries": labels})

    def add_libraries(self, cuda: str, needs: list[str]) -> str | None:
        specs = library_specs(cuda, needs)
        label = ", ".join(spec.removesuffix(".*") for spec in specs)
        try:
            records = solve(specs)
        except SolverError:
            print(f"  left out: conda-forge has no {label}")
            return None
        measured = {
            record.name.normalized: remembered(_hash(record), lambda: measure_package(record))  # noqa: B023
            for record in records
        }
        missing = set(needs).difference(*(package["provides"] for package in measured.values()))
        if missing:
            print(f"  left out: {label} lacks {sorted(missing)}")
            return None
        self.libraries[label] = {
            "cuda": cuda,
            "min_driver": MIN_DRIVER[cuda],
            "nvrtc_targets": measured["cudatoolkit"]["nvrtc"],
            "cublas_sass": measured["cudatoolkit"]["sass"],
            "cudnn_sass": measured["cudnn"]["sass"] if "cudnn" in measured else [],
            "packages": self.add_packages(records),
        }
        return label

    def add_packages(self, records: list[rattler.RepoDataRecord]) -> list[str]:
        for record in records:
            self.packages[record.file_name] = {
                "name": record.name.normalized,
                "version": str(record.version),
                "build": str(record.build),
                "subdir": record.subdir,
                "sha256": _hash(record),
                "size": record.size,
            }
        return [record.file_name for record in records]


def _hash(record: rattler.RepoDataRecord) -> str:
    if record.sha256 is None:
        raise SystemExit(f"the channel gives no SHA-256 for {record.file_name}")
    return record.sha256.hex()


def write_catalog() -> None:
    catalog = Catalog()
    for requirement, toolkits in TOOLKITS.items():
        for package in find_wheels(requirement):
            catalog.add_wheel(package, toolkits)
    stub = catalog.add_packages(solve(["cuda-driver-dev 12.4.*"]))
    document = {
        "format": 1,
        "wheels": catalog.wheels,
        "libraries": catalog.libraries,
        "stub_driver": stub,
        "packages": dict(sorted(catalog.packages.items())),
    }
    text = json.dumps(document, indent=1)
    text = re.sub(r"\[[\d,\s]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    (data_dir() / "catalog").mkdir(parents=True, exist_ok=True)
    (data_dir() / "catalog" / "cuda.json").write_text(text + "\n", encoding="utf-8")


def generation_table() -> list[list[str]]:
    every = sorted({build.release for build in builds()}, key=Version)
    rows = [["generation", "such as", "capability", "releases", "CUDA for 1.9.1"]]
    for name, examples, capabilities in GENERATIONS:
        cards = [Card(name, capability, MIN_DRIVER["11.8"], 0) for capability in capabilities]
        served = releases_for(cards)
        runs = [list(run) for inside, run in groupby(every, key=served.__contains__) if inside]
        spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
        cuda = choose_build("1.9.1", cards).cuda if "1.9.1" in served else ""
        numbers = ", ".join(f"{major}.{minor}" for major, minor in capabilities)
        rows.append([name, examples, numbers, ", ".join(spans) or "none", cuda])
    return rows


def build_table() -> list[list[str]]:
    rows = [["package", "releases", "machine code", "PTX", "libraries", "driver", "download, GB"]]
    alike: dict[tuple[str, ...], list[CudaBuild]] = {}
    for build in sorted(builds(), key=lambda build: (Version(build.cuda), Version(build.release))):
        pins = [pin for pin in build.libraries if pin.name in ("cudnn", "nccl")]
        libraries = [
            f"CUDA {build.cuda}",
            *(f"{pin.name} {'.'.join(pin.version.split('.')[:2])}" for pin in pins),
        ]
        code = (" ".join(map(str, numbers)) or "none" for numbers in (build.sass, build.ptx))
        alike.setdefault((build.wheel.package, *code, ", ".join(libraries), build.min_driver), []).append(
            build
        )
    for (package, *cells), group in alike.items():
        sizes = sorted(f"{build.download_size / 1e9:.1f}" for build in group)
        size = " to ".join(dict.fromkeys([sizes[0], sizes[-1]]))
        rows.append([f"`{package}`", ", ".join(build.release for build in group), *cells, size])
    return rows


def write_tables() -> None:
    page = Path(__file__).resolve().parent.parent / "docs" / "gpu.md"
    text = page.read_text(encoding="utf-8")
    for name, rows in (("generations", generation_table()), ("builds", build_table())):
        rows.insert(1, ["---"] * len(rows[0]))
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        text, count = re.subn(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>\n{table}\n\2", text)
        if count != 1:
            raise SystemExit(f"{page} needs one <!-- {name} --> ... <!-- end --> block")
    page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the CUDA catalog and the tables of docs/gpu.md.")
    parser.add_argument("--tables-only", action="store_true", help="keep the catalog; needs no network")
    if not parser.parse_args().tables_only:
        write_catalog()
    write_tables()


if __name__ == "__main__":
    main()
