"""Runs the examples of a page of the manual, in order, in the current folder.

docs/manual.md says what is done with each kind of block.
"""

import contextlib
import glob
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt

import freeform
from freeform_cli.main import main

NOT_EXAMPLE = re.compile(
    r"pip install|python3 -m venv|\. \S+/activate|pytest|python benchmarks/|sphinx-build|\.ci/run"
)
NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
COMMAND = re.compile(r"(?ms)^[^\n]*<<-?\s*['\"]?(\w+)['\"]?.*?^\1$|^[^\n]+")


class Block(NamedTuple):
    language: str
    code: str
    line: int = 1
    shown: str = ""


def blocks(path):
    """A Markdown page's examples, or a notebook's cells of code."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        return [Block("python", "".join(c["source"])) for c in cells if c["cell_type"] == "code"]
    tokens, found = MarkdownIt().parse(text), []
    for token, after in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type != "fence" or token.info in ("", "text", "json", "csv"):
            continue
        assert token.info in ("sh", "python", "yaml"), f"A block of {token.info} would not be run."
        shows = after and after.type == "fence" and after.info in ("", "text")
        shown = after.content if shows and token.info != "yaml" else ""
        found.append(Block(token.info, token.content, token.map[0] + 1, shown))
    return found


def run(examples, page, names):
    for block in examples:
        printed = io.StringIO()
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                if block.language == "sh":
                    run_shell(block.code)
                elif block.language == "yaml":
                    read_lens(block.code)
                else:
                    exec(compile("\n" * block.line + block.code, page, "exec"), names)
            missing = not_printed(block.shown, printed.getvalue())
            assert not missing, f"The page shows lines that were not printed: {missing}"
        except BaseException as error:
            error.add_note(f"{page}:{block.line} printed:\n{printed.getvalue()}")
            raise


def run_shell(script):
    for found in COMMAND.finditer(script.replace("\\\n", " ")):
        expected = re.search(r"# .*\bexits (\d+)", found[0])
        for command in [found[0]] if found[1] else found[0].split(" && "):
            if not NOT_EXAMPLE.match(command.strip()):
                status = run_command(command)
                assert status == (int(expected[1]) if expected else 0), f"{command}: {status}"


def run_command(command):
    plain = not re.search(r"[|<>$`;&]", command.partition(" #")[0])
    words = shlex.split(command, comments=True) if plain else []
    if words[:1] == ["cd"]:
        os.chdir(words[1])
        return 0
    if words[:1] == ["freeform"]:
        try:
            return main([name for word in words[1:] for name in sorted(glob.glob(word)) or [word]])
        except SystemExit as stop:
            return stop.code
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-e", "-o", "pipefail", "-c", command]
    done = subprocess.run(shell, capture_output=True, text=True, env=os.environ | {"PATH": path})
    print(done.stdout, done.stderr, sep="", end="")
    return done.returncode


def read_lens(text):
    """A part of a lens file takes the rest from an example."""
    name, keys = re.match(r"# (\S+\.yaml)\b", text), yaml.safe_load(text)
    if not name and not {"z_lens", "images"} <= set(keys):
        rest = yaml.safe_load(Path("examples/pg1115.yaml").read_text(encoding="utf-8"))
        text = yaml.safe_dump(rest | keys)
    (path := Path(name[1] if name else "block.yaml")).write_text(text, encoding="utf-8")
    freeform.read(path)


def not_printed(shown, printed):
    """The shown lines that are not among the printed ones, in order. `...` stands for any text."""
    lines, missing = printed.splitlines(), []
    for line in shown.splitlines():
        # Near its threshold, that note comes and goes with the draws.
        if line.strip() in ("", "...") or line.startswith("Note: The models pile up"):
            continue
        at = next((k for k, other in enumerate(lines) if alike(line, other)), None)
        if at is None:
            missing.append(line)
        else:
            lines = lines[at + 1 :]
    return missing


def alike(shown, printed):
    """The same words, and numbers as near as those of two seeds: processors differ as seeds do."""
    shown, printed = (re.sub(r"ESS \d+", "ESS", " ".join(t.split())) for t in (shown, printed))
    words = [re.escape(NUMBER.sub("#", part)) for part in shown.split("...")]
    if not re.fullmatch(".*".join(words), NUMBER.sub("#", printed)):
        return False
    head = shown.partition("...")[0]
    for ours, theirs in zip(NUMBER.finditer(head), NUMBER.finditer(printed), strict=False):
        value, decimals = float(ours[0]), len(ours[0].partition(".")[2])
        digit = 10.0**-decimals
        if errors := re.match(r" \+([\d.]+) -([\d.]+)", head[ours.end() :]):
            allowed = 0.25 * max(map(float, errors.groups())) + digit
        else:
            allowed = 0.25 * abs(value) + 3 * digit * (decimals > 0)
        if abs(float(theirs[0]) - value) > allowed:
            return False
    return True
