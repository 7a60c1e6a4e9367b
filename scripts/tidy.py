"""Runs clang-tidy on source files, but for those that passed before with the very same content.

usage: tidy.py BUILD_DIR FILE ...
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dodiff" / "tidy"


def output_of(command: list[str]) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def fingerprint(source: Path, command: str) -> str:
    """Covers the tool, its settings, the flags, and the text of every file that the source includes."""
    flags = shlex.split(command)[1:]
    flags = flags[: flags.index("-o")]
    included = output_of(["clang++-22", *flags, "-w", "-M", str(source)]).decode().replace("\\\n", " ")
    digest = hashlib.sha256(output_of(["clang-tidy-22", "--version"]))
    digest.update(output_of(["clang-tidy-22", "--dump-config", str(source), "--"]))
    digest.update(" ".join(flags).replace(str(ROOT), "").encode())
    for path in shlex.split(included)[1:]:
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def passes(build: str, source: Path, command: str) -> bool:
    mark = PASSED / fingerprint(source, command)
    if mark.exists():
        return True
    run = subprocess.run(["clang-tidy-22", "--quiet", "-p", build, source], capture_output=True, text=True)
    if run.returncode != 0:
        print(run.stdout + run.stderr, flush=True)
        return False
    mark.touch()
    return True


def main(build: str, *files: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    sources = [Path(file).resolve() for file in files]
    if unbuilt := [str(source) for source in sources if source not in commands]:
        sys.exit(f"no target builds {', '.join(unbuilt)}")
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: passes(build, source, commands[source]), sources))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
