"""Compile the core when a wheel is built, which installing from source does too."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

from fragprobe.machine.build import build
from fragprobe.machine.compiler import missing_requirement
from fragprobe.machine.variants import CORE, VARIANTS


class CoreBuilder(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if missing := missing_requirement():
            self.app.display_warning(f"Only look-ups will work. Running kernels needs {missing}.")
        elif version == "editable":
            build(CORE.parent, list(VARIANTS))
        else:
            self._scratch = TemporaryDirectory()  # which lasts until the wheel is written
            for path in build(Path(self._scratch.name), list(VARIANTS)):
                build_data["force_include"][str(path)] = f"fragprobe/machine/{path.name}"
            build_data.update(pure_python=False, infer_tag=True)
