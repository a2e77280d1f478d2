import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from toolkits import lacking

from fragprobe.kernel.build.toolkit import find_toolkit

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def toolkit_with_libraries(toolchain):
    toolkit = find_toolkit(toolchain)
    if not all(map(toolkit.header, ("cublasLt.h", "curand.h", "nvrtc.h"))):
        lacking("needs the libraries extra")
    return toolkit


@pytest.fixture(scope="session")
def execute(toolchain, tmp_path_factory):
    """`fragprobe exec`, in a process of its own since it takes charge of all its descendants."""
    report = tmp_path_factory.mktemp("reports") / "report.json"

    def run_it(folder, line, *options, arch="H100", environment=(), **more):
        report.unlink(missing_ok=True)
        words = ["sh", "-c", line] if isinstance(line, str) else line
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "fragprobe",
                "exec",
                "--arch",
                arch,
                "--report",
                report,
                *options,
                "--",
                *words,
            ],
            cwd=folder,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join([str(HERE.parents[2]), *sys.path]),
                **dict(environment),
            },
            capture_output=True,
            text=True,
            timeout=300,
            **more,
        )
        done.report = json.loads(report.read_text()) if report.exists() else None
        done.kinds = [each["kind"] for each in done.report["findings"]] if done.report else None
        return done

    return run_it
