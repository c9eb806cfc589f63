"""Runs clang-tidy on every C++ source of the build: clang_tidy.py [PATTERN] -- CLANG_FLAG...

The sources of one unity build are concatenated and checked as one file, so that their headers are
parsed once. They are not included instead, because some checks examine only the main file. Findings
are reported at their lines in the original sources. PATTERN selects the units with a matching source.
"""

import bisect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK_DIRECTORY = ROOT / "build/lint"
PRECOMPILED_HEADER = WORK_DIRECTORY / "precompiled.pch"


@dataclass
class Unit:
    sources: list[Path]
    definitions: list[str]


def list_units() -> list[Unit]:
    """Returns the build's translation units, and one for each tracked source outside the build."""
    listing = ["git", "ls-files", "-z", "-co", "--exclude-standard", "*.cpp", ":!configs/examples"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    remaining = {ROOT / name for name in names if name}
    units = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        file = Path(entry["file"])
        sources = [file]
        if file.parent.name == "Unity":
            sources = [Path(name) for name in re.findall('#include "(.+)"', file.read_text())]
        if sources := [source for source in sources if source in remaining]:
            remaining.difference_update(sources)
            flags = shlex.split(entry["command"])
            units.append(Unit(sources, [flag for flag in flags if flag.startswith("-D")]))
    return units + [Unit([source], []) for source in sorted(remaining)]


def check_unit(unit: Unit, flags: list[str]) -> bool:
    """Prints the findings in `unit`, and returns True if there are none."""
    # Its path mirrors that of the first source, so that the same .clang-tidy files apply.
    merged = WORK_DIRECTORY / unit.sources[0].relative_to(ROOT)
    merged.parent.mkdir(parents=True, exist_ok=True)
    lines: list[str] = []
    offsets = []
    for index, source in enumerate(unit.sources):
        offsets.append(len(lines))
        lines += source.read_text().replace("TEST_FILE_ID", f"file_{index}").splitlines()
    merged.write_text("\n".join(lines) + "\n")

    def restore_location(match: re.Match[str]) -> str:
        index = bisect.bisect_left(offsets, int(match[1])) - 1
        return f"{unit.sources[index]}:{int(match[1]) - offsets[index]}"

    command = ["clang-tidy", "--quiet", str(merged), "--", *flags, *unit.definitions]
    command += ["-include-pch", str(PRECOMPILED_HEADER)]
    result = subprocess.run(
        command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    sys.stdout.write(re.sub(re.escape(str(merged)) + r":(\d+)", restore_location, result.stdout))
    return result.returncode == 0


def run_clang_tidy(pattern: str, toolchain_flags: list[str]) -> bool:
    flags = [*toolchain_flags, "-std=c++23", "-DNDEBUG", "-DFMT_SHARED", "-fno-caret-diagnostics"]
    flags += [f"-I{ROOT / directory}" for directory in (".", "include", "build/generated")]
    (WORK_DIRECTORY / "tests").mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests/.clang-tidy", WORK_DIRECTORY / "tests")
    header = ["-xc++-header", str(ROOT / "tests/support/precompiled.hpp"), "-w"]
    header += ["-Xclang", "-setup-static-analyzer", "-fpch-instantiate-templates"]
    subprocess.run(
        ["clang", "--no-default-config", *flags, *header, "-o", str(PRECOMPILED_HEADER)], check=True
    )

    units = [unit for unit in list_units() if any(pattern in str(path) for path in unit.sources)]
    units.sort(key=lambda unit: -sum(source.stat().st_size for source in unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda unit: check_unit(unit, flags), units)))


if __name__ == "__main__":
    separator = sys.argv.index("--")
    is_clean = run_clang_tidy("".join(sys.argv[1:separator]), sys.argv[separator + 1 :])
    sys.exit(0 if is_clean else 1)
