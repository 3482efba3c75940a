"""Runs clang-tidy on a build's translation units, skipping those that have already passed with the same inputs.

A pass is stored under a hash of the tool's version, its settings, the compile command and every file that the source
includes. The hash leaves out the repository's location, so clones share the cache. Run it from the repository's root.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG = "clang-22"
CLANG_TIDY = "clang-tidy"
ROOT = Path.cwd()
# Parsing these is much of the work. A source gets only those that it includes anyway, so no missing include is hidden.
HEAVY_HEADERS = ("algorithm", "array", "cmath", "complex", "map", "memory", "optional", "vector", "gmock/gmock.h")
# Warnings and optimisation are the builds' job, and not all of GCC's flags are known to clang.
IGNORED_FLAGS = ("-W", "-O", "-fPI", "-fno-schedule")


@dataclass(frozen=True)
class Unit:
    """One source file, or one that cmake/Unity.cmake wrote to include several, and how the build compiles it."""

    source: Path
    directory: Path
    flags: list[str]

    @property
    def is_unity(self) -> bool:
        return self.source.parent.name == "units"


@dataclass(frozen=True)
class Result:
    passed: bool
    cached: bool
    includes: list[Path]


def read_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = [word for word in words[1 : words.index("-o")] if not word.startswith(IGNORED_FLAGS)]
        source = Path(entry["file"]).resolve()
        units[source] = Unit(source, Path(entry["directory"]), flags)
    return units


def run(command: list[str], directory: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace", check=False)


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    # The other lines name the host's CPU.
    return next(line for line in run([CLANG_TIDY, "--version"]).stdout.splitlines() if "version" in line)


def parse_make_rule(rule: str, directory: Path) -> list[Path]:
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.replace("\\\n", " "))[1:]
    return [(directory / re.sub(r"\\(.)", r"\1", word)).resolve() for word in words]


def cache_key(unit: Unit, includes: list[Path]) -> str:
    settings = [path for folder in unit.source.parents if (path := folder / ".clang-tidy").is_file()]
    inputs = [Path(__file__).resolve(), *settings, *includes]
    lines = [tool_version(), *unit.flags, *(f"{path} {digest(path)}" for path in inputs)]
    return hashlib.sha256("\n".join(lines).replace(str(ROOT), "").encode()).hexdigest()


@functools.cache
def precompile(headers: tuple[str, ...], flags: tuple[str, ...], scratch: Path) -> Path:
    source = Path(tempfile.mkdtemp(dir=scratch), "heavy.hpp")
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    result = source.with_suffix(".pch")
    subprocess.run([CLANG, *flags, "-fpch-instantiate-templates", source, "-o", result], check=True)
    return result


def precompiled_flags(unit: Unit, includes: list[Path], scratch: Path) -> list[str]:
    if unit.source.suffix != ".cpp":
        return []
    headers = tuple(header for header in HEAVY_HEADERS if any(str(path).endswith("/" + header) for path in includes))
    flags = tuple(flag for flag in unit.flags if flag.startswith(("-f", "-std", "-DNDEBUG")))
    return ["-include-pch", str(precompile(headers, flags, scratch))]


def concatenate(sources: list[Path], joined: Path) -> list[str]:
    """Writes the sources to one file, since some checks pass over included ones. Returns where each line came from."""
    lines: list[str] = []
    origins: list[str] = []
    for source in sources:
        # After an #undef, readability-duplicate-include forgets what it has seen.
        own = ["#undef PENLIGHT_NEXT_SOURCE", *source.read_text().split("\n")]
        lines += own
        origins += [f"{source}:{number}" for number in range(len(own))]
    joined.write_text("\n".join(lines))
    return origins


def tidy(unit: Unit, includes: list[Path], scratch: Path) -> tuple[bool, str]:
    """Returns whether the unit passed, and the findings."""
    source = unit.source
    if unit.is_unity:
        source = source.with_suffix(".joined.cpp")
        origins = concatenate([path for path in includes[1:] if path.suffix == ".cpp"], source)
    flags = [*unit.flags, *precompiled_flags(unit, includes, scratch)]
    result = run([CLANG_TIDY, "--quiet", str(source), "--", *flags], unit.directory)
    findings = result.stdout + result.stderr
    if unit.is_unity:
        findings = re.sub(rf"{re.escape(str(source))}:(\d+)", lambda place: origins[int(place[1]) - 1], findings)
    return result.returncode == 0, findings


def check(unit: Unit, cache: Path, scratch: Path) -> Result:
    scan = run([CLANG, *unit.flags, "-M", str(unit.source)], unit.directory)
    if scan.returncode != 0:
        print(scan.stderr, flush=True)
        return Result(passed=False, cached=False, includes=[])
    includes = parse_make_rule(scan.stdout, unit.directory)
    stamp = cache / cache_key(unit, includes)
    if stamp.exists():
        return Result(passed=True, cached=True, includes=includes)

    start = time.monotonic()
    passed, findings = tidy(unit, includes, scratch)
    report = f"{'ok' if passed else 'FAILED':6} {time.monotonic() - start:3.0f} s  {unit.source.relative_to(ROOT)}"
    if passed:
        stamp.touch()
    print(report if passed else f"{report}\n{findings}", flush=True)
    return Result(passed=passed, cached=False, includes=includes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder that holds compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers, which the build must all use")
    arguments = parser.parse_args()

    units = read_units(arguments.build)
    files = {file.resolve() for file in arguments.files}
    arguments.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        chosen = [unit for source, unit in sorted(units.items()) if source in files or unit.is_unity]
        results = list(pool.map(lambda unit: check(unit, arguments.cache, Path(scratch)), chosen))

    unseen = files.difference(units, *(result.includes for result in results))
    for file in sorted(unseen):
        print(f"error: {file} was not checked, since the build neither compiles nor includes it")
    failed = sum(not result.passed for result in results)
    cached = sum(result.cached for result in results)
    print(f"clang-tidy: {len(results)} units, {cached} of them unchanged, {failed} with findings")
    return 1 if failed or unseen else 0


if __name__ == "__main__":
    sys.exit(main())
