"""Checks that the sources and the message catalog agree on diagnostic codes and arguments."""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
STRING = r'"(?:\\.|[^"\\\n])*"'
# Dotted string literals with these endings are file names, or the rule variable `base.name`.
OTHER_ENDINGS = {"json", "toml", "hpp", "so", "lock", "sqlite", "log", "sh", "name"}


def load_placeholders():
    """Returns the set of argument names that each code's templates use."""
    placeholders = {}
    for file in (ROOT / "harness/report/messages").glob("*.toml"):
        for name, entry in tomllib.loads(file.read_text()).items():
            assert set(entry) <= {"text", "hint"}, f"{file}: unknown key in [{name}]"
            text = "".join("".join(field) for field in entry.values())
            names = re.findall(r"\{\{|\}\}|\{(\w+)[^}]*\}", text)
            placeholders[f"{file.stem}.{name}"] = set(names) - {""}
    return placeholders


def find_arguments(text):
    """Returns the argument names in the braces that `text` starts with, or None if it has none."""
    if not re.match(r',\s*\{\s*\{"', text):
        return None
    names, depth = set(), 0
    for token in re.finditer(rf"\{{\s*({STRING})?|\}}|{STRING}", text):
        if token[0].startswith("{"):
            depth += 1
            if depth == 2 and token[1]:
                names.add(token[1][1:-1])
        elif token[0] == "}":
            depth -= 1
            if depth == 0:
                break
    return names


def find_errors():
    placeholders = load_placeholders()
    areas = "|".join({code.split(".")[0] for code in placeholders})
    unused = set(placeholders)
    for file in [*ROOT.glob("harness/**/*pp"), *ROOT.glob("collectors/**/*pp")]:
        text = file.read_text()
        for match in re.finditer(rf'"((?:{areas})\.(\w+))"', text):
            code = match[1]
            unused.discard(code)
            if code not in placeholders:
                if match[2] not in OTHER_ENDINGS:
                    yield f"{file}: the catalog has no {code}"
                continue
            arguments = find_arguments(text[match.end() :])
            is_bare = re.search(
                r"(\{|make_(input|measurement)_error\(|Diagnostic\()\s*$",
                text[: match.start()][-40:],
            )
            if arguments is None and not (is_bare and text[match.end()] in ")}"):
                continue  # The code is passed to a function that adds the arguments.
            if missing := placeholders[code] - (arguments or set()):
                yield f"{file}: {code} lacks the arguments {sorted(missing)}"
    yield from (f"no source uses {code}" for code in sorted(unused))


if __name__ == "__main__":
    sys.exit("\n".join(find_errors()) or 0)
