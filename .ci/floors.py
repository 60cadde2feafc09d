"""Prints a constraints file that pins each requirement in pyproject.toml to its lowest version."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [requirements for name, requirements in project["optional-dependencies"].items() if name != "dev"]
for requirement in chain(project["dependencies"], *extras):
    if floor := re.match(r"([\w-]+)(?:\[\w+\])?>=([\w.]+)", requirement):
        print(f"{floor[1]}=={floor[2]}")
    elif not requirement.startswith("sqlslice["):
        raise SystemExit(f"The requirement {requirement!r} has no floor. Give it one with >=.")
