"""Tests `perfcheck history` on a real CI history: history.py PERFCHECK [TIMINGS.csv.gz]

The file has the columns series, run, iteration and ns, with series named jobsNN/CASE for blocks of
ten jobs. Detections are counted on the original data, on shuffled jobs (where each is a false
positive), and with ten steps of 1% injected into the last 60 jobs. Without a file, the script times
the command on one year of synthetic history.
"""

import csv
import datetime
import gzip
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path


def make_result(day_index, gpu, kind, times):
    recorded = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(
        days=day_index
    )
    items = [
        {"kind": kind, "name": name, "launches": [1], "total_ns": [ns]}
        for name, ns in times.items()
    ]
    runs = {
        "format": 1,
        "workload": "suite",
        "recorded": recorded.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "runs": 1,
        "items": len(items),
        "definition": {"command": "0"},
        "machine": {"key": gpu, "model": gpu},
        "item": items,
    }
    return {"format": 1, "workloads": [{"name": "suite", "candidate": runs}]}


def create_history(program, directory, results):
    """Creates a repository with `results`, and returns a function that runs `history` in it."""
    directory.mkdir()
    subprocess.run(["git", "init", "--quiet", directory], check=True)
    (directory / "perfcheck.toml").write_text('[[workload]]\nname = "suite"\ncommand = ["true"]\n')
    names = []
    for number, content in enumerate(results):
        names.append(f"{number}.json")
        (directory / names[-1]).write_text(json.dumps(content))

    def run_history(*arguments):
        return subprocess.run(
            [program, "history", *arguments],
            cwd=directory,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout

    run_history("--append", *names)
    return run_history


def detect_changes(program, directory, series):
    """Aligns all `series` on their last entry, prints detection counts and returns the items."""
    job_count = max(map(len, series.values()))
    jobs = defaultdict(dict)
    for name, values in series.items():
        for day_index, ns in enumerate(values, job_count - len(values)):
            jobs[day_index][name] = ns
    results = [
        make_result(day_index, "ci", "benchmark", times)
        for day_index, times in sorted(jobs.items())
    ]
    items = json.loads(create_history(program, directory, results)("--format", "json"))["items"]
    drift_count = sum("drift" in item for item in items)
    change_point_count = sum(len(item["change_points"]) for item in items)
    print(
        f"{directory.name}: {len(items)} items, {job_count} jobs, {drift_count} drift, "
        f"{change_point_count} change points"
    )
    return items


def check_real_history(program, temporary_directory, file):
    blocks = defaultdict(lambda: defaultdict(list))
    with gzip.open(file, "rt") as rows:
        for row in csv.DictReader(rows):
            block, name = row["series"].split("/", 1)
            blocks[name][block].append(float(row["ns"]))
    real = {
        name: [ns for block in sorted(parts) for ns in parts[block]]
        for name, parts in blocks.items()
    }
    detect_changes(program, temporary_directory / "real", real)

    generator = random.Random(1)
    shuffled = {name: generator.sample(values, len(values)) for name, values in real.items()}
    items = detect_changes(program, temporary_directory / "shuffled", shuffled)
    false_positive_count = sum("drift" in item or bool(item["change_points"]) for item in items)

    injected = {
        name: [
            ns * 1.01 ** max(0, min(10, (job + 60 - len(values)) // 5))
            for job, ns in enumerate(values)
        ]
        for name, values in real.items()
    }
    items = detect_changes(program, temporary_directory / "injected", injected)
    detected_count = sum("drift" in item for item in items)
    return false_positive_count <= 0.1 * len(items) and detected_count >= 0.5 * len(items)


def time_synthetic_history(program, temporary_directory):
    generator = random.Random(1)
    names = [
        f"library::detail::kernel<{i}, {'Policy<float, 128>, ' * 10}>(Params)" for i in range(500)
    ]
    results = (
        make_result(day_index, gpu, "kernel", {name: generator.gauss(1e5, 500) for name in names})
        for day_index in range(365)
        for gpu in ("v100", "a40", "h100")
    )
    run_history = create_history(program, temporary_directory / "year", results)
    for report_format in ("text", "html"):
        start = time.perf_counter()
        report = run_history("--format", report_format)
        print(f"{report_format}: {time.perf_counter() - start:.2f} s")
        if report_format == "text":
            print(report.splitlines()[0])
    subprocess.run(
        "git gc --quiet; git count-objects -vH | grep size-pack",
        shell=True,
        cwd=temporary_directory / "year",
        check=True,
    )
    return True


def main():
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as temporary_directory:
        if len(sys.argv) > 2:
            return check_real_history(program, Path(temporary_directory), sys.argv[2])
        return time_synthetic_history(program, Path(temporary_directory))


if __name__ == "__main__":
    sys.exit(0 if main() else "too many false positives, or too few injected drifts detected")
