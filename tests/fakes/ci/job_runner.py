"""Runs the steps of the repository's own CI files in the current directory, like a CI runner.

    job_runner.py github EXAMPLE JOB [INPUT=VALUE...]  a job of ci/github/examples, with action.yml
    job_runner.py gitlab [FILE JOB]                    a template of ci/gitlab

The test creates the checkout, and sets MATRIX_X for matrix.x.
Artifacts are stored in ../artifacts, the action's outputs in ../outputs.json and the summaries in
../summary.md.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

SOURCE = Path(__file__).resolve().parents[3]
ARTIFACTS = Path("../artifacts").resolve()
# As on GitHub, a step receives the token only through its `env`.
TOKEN = os.environ.pop("GITHUB_TOKEN", "")


def load_yaml(file):
    return yaml.load((SOURCE / file).read_text(), yaml.BaseLoader)


def evaluate_expression(expression, context):
    def translate_token(match):
        if match[0].startswith("'") or match[0] == "startsWith":
            return match[0]
        return {"&&": " and ", "||": " or "}.get(match[0]) or repr(context.get(match[0], ""))

    python_source = re.sub(r"'[^']*'|&&|\|\||[A-Za-z][\w.-]*", translate_token, expression)
    value = eval(python_source, {"startsWith": str.startswith})
    return json.dumps(value) if isinstance(value, bool) else value


def expand_expressions(table, context):
    return {
        name: re.sub(r"\$\{\{(.*?)\}\}", lambda match: evaluate_expression(match[1], context), text)
        for name, text in table.items()
    }


def run_script(step, context):
    step_directory = Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]))
    files = {
        name: step_directory / name
        for name in ("GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
    }
    for file in files.values():
        file.touch()
    env = os.environ | files | expand_expressions(step.get("env", {}), context)
    script = expand_expressions({"run": step["run"]}, context)["run"]
    exit_code = subprocess.call(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script], env=env
    )
    for line in files["GITHUB_OUTPUT"].read_text().splitlines():
        name, value = line.split("=", 1)
        context[f"steps.{step.get('id')}.outputs.{name}"] = value
    for line in files["GITHUB_PATH"].read_text().splitlines():
        os.environ["PATH"] = f"{line}:{os.environ['PATH']}"
    with open("../summary.md", "a") as summary:
        summary.write(files["GITHUB_STEP_SUMMARY"].read_text())
    return exit_code


def run_action(step_inputs, context):
    action = load_yaml("action.yml")
    inputs = expand_expressions(
        {name: entry["default"] for name, entry in action["inputs"].items()}, context
    )
    step_inputs |= dict(argument.split("=", 1) for argument in sys.argv[4:])
    assert step_inputs.keys() <= inputs.keys()
    context = context | {f"inputs.{name}": value for name, value in (inputs | step_inputs).items()}
    exit_code = run_steps(action["runs"]["steps"], context)
    outputs = expand_expressions(
        {name: entry["value"] for name, entry in action["outputs"].items()}, context
    )
    Path("../outputs.json").write_text(json.dumps(outputs))
    return exit_code


def run_step(step, context):
    if "run" in step:
        return 0 if step["run"].startswith("apt-get") else run_script(step, context)
    action, step_inputs = (
        step["uses"].split("@")[0],
        expand_expressions(step.get("with", {}), context),
    )
    if action == "OWNER/perfcheck":
        return run_action(step_inputs, context)
    if action == "actions/upload-artifact":
        source, destination = Path(step_inputs["path"]), ARTIFACTS / step_inputs["name"]
        destination.mkdir(parents=True, exist_ok=True)
        for file in source.iterdir() if source.is_dir() else [source]:
            shutil.copyfile(file, destination / file.name)
    elif action == "actions/download-artifact":
        for artifact in ARTIFACTS.glob(step_inputs.get("pattern") or step_inputs["name"]):
            uses_subdirectory = (
                "pattern" in step_inputs and step_inputs.get("merge-multiple") != "true"
            )
            destination = Path(
                step_inputs.get("path", "."), artifact.name if uses_subdirectory else ""
            )
            shutil.copytree(artifact, destination, dirs_exist_ok=True)
    else:
        assert action == "actions/checkout"
    return 0


def run_steps(steps, context):
    first_failure_code = 0
    for step in steps:
        condition = step.get("if", "'true'")
        if "!cancelled()" in condition or (
            not first_failure_code and evaluate_expression(condition, context) == "true"
        ):
            exit_code = run_step(step, context)
            if step.get("continue-on-error") != "true":
                first_failure_code = first_failure_code or exit_code
    return first_failure_code


def run_github(example, job):
    workflow = load_yaml(f"ci/github/examples/{example}")
    os.environ.update(workflow.get("env", {}) | os.environ)
    os.environ.update(GITHUB_ACTION_PATH=str(SOURCE), RUNNER_TEMP=tempfile.mkdtemp())
    context = {
        "github.token": TOKEN,
        "github.ref": os.environ.get("GITHUB_REF", ""),
        "github.event_name": os.environ["GITHUB_EVENT_NAME"],
        "runner.temp": os.environ["RUNNER_TEMP"],
    }
    for axis in workflow["jobs"][job].get("strategy", {}).get("matrix", {}):
        context[f"matrix.{axis}"] = os.environ[f"MATRIX_{axis.upper()}"]
    return run_steps(workflow["jobs"][job]["steps"], context)


def run_gitlab(template="perfcheck.yml", name=".perfcheck"):
    job = load_yaml(f"ci/gitlab/{template}")[name]
    script = "\n".join(job["script"])
    exit_code = subprocess.call(
        ["bash", "-eo", "pipefail", "-c", script], env=job["variables"] | os.environ
    )
    assert job["artifacts"]["when"] == "always"
    ARTIFACTS.mkdir(exist_ok=True)
    for kind, file in job["artifacts"].get("reports", {}).items():
        if Path(file).exists():
            shutil.copyfile(file, ARTIFACTS / kind)
    return exit_code


sys.exit(run_github(*sys.argv[2:4]) if sys.argv[1] == "github" else run_gitlab(*sys.argv[2:4]))
