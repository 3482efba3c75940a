#!/usr/bin/env python3
"""Has llvm-mca simulate the inner loops for 64-bit Arm, beside XNNPACK's. Every load hits the cache there.

Clang compiles Penlight's, as for a phone. XNNPACK's are read from LiteRT's library, and the best on each core counts.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from measuring import print_header, print_row

CORES = ("cortex-a55", "cortex-a510", "cortex-a76", "cortex-x2")
WITH_I8MM = ("cortex-a510", "cortex-x2")
ITERATIONS = 200
LIBRARY = "ai_edge_litert/libpywrap_litert_common.so"

Function = list[tuple[int, str]]  # Each instruction with its address.
Multipliers = dict[str, int]  # A pattern for an instruction, and the useful products in one.
FLOAT32, FLOAT16 = {r"fml[as]\s.*\.4s": 4}, {r"fmla\s.*\.8h": 8}
WIDENING = {r"sm(ull|lal)2?\s.*\.8h, v\d+\.(8|16)b": 8}


@dataclass(frozen=True)
class Loop:
    title: str
    source: str
    function: str  # A pattern for its name.
    multipliers: Multipliers
    yardsticks: str  # A pattern for the names of XNNPACK's.
    cores: tuple[str, ...] = CORES


LOOPS = [
    Loop(
        "float32 product",
        "targets",
        r"gemm_tiles<.*float, 4ul, 0>, 5, 4>",
        FLOAT32,
        r"f32_gemm_minmax_ukernel_[4-8]x(8|16)_.*neon",
    ),
    Loop("float16 product", "float16_neon", r"add_short_sum<5, 4>", FLOAT16, r"f16_gemm_minmax_ukernel_[46]x16_.*neon"),
    Loop("int8 product, `sdot`", "int8_dot", r"run<5, 4>", {"sdot": 16}, r"qs8_qc8w_gemm.*_4x16c4_.*neondot"),
    Loop(
        "int8 product, `smmla`",
        "int8_i8mm",
        r"run<6, 4>",
        {"smmla": 32},
        r"qs8_qc8w_gemm.*_4x16c8__neoni8mm",
        WITH_I8MM,
    ),
    Loop(
        "float32 depthwise",
        "targets",
        r"depthwise_sliding<.*float, 4ul, 0>, 3, 1, 3>",
        FLOAT32,
        r"f32_dwconv_minmax_ukernel_9p\d+c_",
    ),
    Loop("float16 depthwise", "float16_neon", r"filter_row<1>", FLOAT16, r"f16_dwconv_minmax_ukernel_9p\d+c_"),
    Loop("int8 depthwise", "int8_dot", r"slide_bytes<1>", {"sdot": 12, **WIDENING}, r"qs8_qc8w_dwconv.*_9p16c_"),
]


def output_of(*command: str | Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_for_arm(source: str, folder: Path) -> Path:
    flags = ["--target=aarch64-linux-gnu", "-std=c++20", "-O2", "-DNDEBUG", "-Isrc", "-Iinclude", f"-isystem{folder}"]
    output_of("clang++-19", *flags, "-c", f"src/backends/cpu/simd/{source}.cpp", "-o", folder / f"{source}.o")
    return folder / f"{source}.o"


def functions_in(binary: Path | str, pattern: str) -> dict[str, Function]:
    symbols = zip(*(output_of("llvm-nm", "-jpU", *flags, binary).splitlines() for flags in ([], ["-C"])), strict=True)
    found = {}
    for symbol, name in symbols:
        if re.search(pattern, name):
            text = output_of("llvm-objdump", f"--disassemble-symbols={symbol}", "--no-show-raw-insn", binary)
            found[name] = [(int(at, 16), line) for at, line in re.findall(r"^ *([0-9a-f]+): +\t([^<\n]*)", text, re.M)]
    if not found:
        raise SystemExit(f"{binary} has no function like {pattern}")
    return found


def products_in(body: list[str], multipliers: Multipliers) -> int:
    return sum(products for line in body for pattern, products in multipliers.items() if re.match(pattern, line))


def busiest_loop(function: Function, multipliers: Multipliers) -> list[str]:
    """Of the loops that have no branch inside, the shortest with the most multiplications."""
    branch = re.compile(r"(b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+) $")
    bodies = []
    for end, line in function:
        if (jump := branch.match(line)) and int(jump[2], 16) < end:
            body = [each for at, each in function if int(jump[2], 16) <= at < end]
            if not any(map(branch.match, body)):
                bodies.append([*body, line.replace(f"0x{jump[2]} ", ".")])
    return max(bodies, key=lambda body: (products_in(body, multipliers), -len(body)), default=[])


def rate(body: list[str], multipliers: Multipliers, core: str) -> float:
    if not body:
        return 0
    flags = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    cycles = re.findall(r"Total Cycles:\s*(\d+)", output_of("llvm-mca", *flags, given="\n".join(body)))[0]
    return products_in(body, multipliers) * ITERATIONS / int(cycles)


def report(loop: Loop, own: Path, library: str, shows: bool) -> None:
    body = busiest_loop(next(iter(functions_in(own, loop.function).values())), loop.multipliers)
    others = [busiest_loop(each, loop.multipliers) for each in functions_in(library, loop.yardsticks).values()]
    cells = dict.fromkeys(CORES, "-")
    for core in loop.cores:
        ours, theirs = rate(body, loop.multipliers, core), max(rate(each, loop.multipliers, core) for each in others)
        cells[core] = f"{ours:.1f} / {theirs:.1f} ({ours / theirs:.2f})"
    print_row(loop.title, *cells.values())
    if shows:
        print(*body, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litert", type=Path, required=True, help="its wheel for 64-bit Arm")
    parser.add_argument("--only", default="", help="a part of the loops' titles")
    parser.add_argument("--show", action="store_true", help="print each loop too")
    options = parser.parse_args()
    loops = [loop for loop in LOOPS if options.only in loop.title]
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(options.litert) as wheel:
        for headers in ("hwy", "fmt"):  # Without this machine's own beside them.
            Path(folder, headers).symlink_to(f"/usr/include/{headers}")
        library = wheel.extract(LIBRARY, folder)
        objects = {source: compile_for_arm(source, Path(folder)) for source in {loop.source for loop in loops}}
        print("Multiplications in a cycle, Penlight's and XNNPACK's:")
        print_header("Loop", *CORES)
        for loop in loops:
            report(loop, objects[loop.source], library, options.show)


if __name__ == "__main__":
    main()
