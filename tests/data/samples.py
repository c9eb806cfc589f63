"""Checks the rules on NVIDIA's sample reports with known causes: samples.py PERFCHECK DIRECTORY

DIRECTORY contains an installation of Nsight Compute, with its extras/samples.
"""

import json
import subprocess
import sys
from pathlib import Path

program, directory = sys.argv[1], Path(sys.argv[2])


def get_first_advice_rules(command, *names):
    files = [next(directory.glob(f"**/extras/samples/*/{name}.ncu-rep")) for name in names]
    process = subprocess.run(
        [program, command, "-f", "json", *files], capture_output=True, check=False
    )
    items = json.loads(process.stdout)["workloads"][0]["items"]
    return process.returncode, {item["advice"][0]["rule"] for item in items if item["advice"]}


for arguments, expected in {
    ("compare", "sobelFloat", "sobelDouble"): (1, {"fp64"}),
    ("compare", "sobelDouble", "sobelFloat"): (0, set()),
    ("compare", "transposeNoBankConflicts", "transposeCoalesced"): (1, {"bank-conflicts"}),
    ("compare", "addConstDouble", "addConstDouble3"): (0, set()),
    ("show", "addConstDouble3"): (0, {"uncoalesced-access"}),
    ("show", "transposeCoalesced"): (0, {"bank-conflicts"}),
    ("show", "sobelDouble"): (0, {"fp64"}),
}.items():
    actual = get_first_advice_rules(*arguments)
    assert actual == expected, (arguments, actual)
    print(*arguments, "gives", *actual)
