"""Runs the pitviper program."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from . import Refusal

BUILT = Path(__file__).resolve().parents[2] / os.environ.get("CARGO_TARGET_DIR", "target") / "release/pitviper"


class Pitviper:
    """The program at `path`, else the one built in this repository, else the installed one."""

    def __init__(self, path: str | None) -> None:
        found = shutil.which(path) if path else shutil.which(BUILT) or shutil.which("pitviper")
        if not found:
            missing = f"{path} is no program" if path else "pitviper is neither built nor installed"
            raise Refusal(f"{missing}; build it with `cargo build --release`, or name it with --pitviper")
        self.path = found

    def ask(self, command: str, *arguments: str | Path, answers_in_failure: bool = False) -> Any:
        """Gives the command's report. Its log goes to standard error."""
        # With a GPU in sight it would spend minutes on an engine for each model.
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        line = [self.path, command, "--json", *arguments]
        ended = subprocess.run(line, stdout=subprocess.PIPE, env=environment, check=False)
        if ended.returncode != 0 and not (answers_in_failure and ended.stdout):
            raise Refusal(f"`pitviper {command}` failed, for the reason above")
        return json.loads(ended.stdout)
