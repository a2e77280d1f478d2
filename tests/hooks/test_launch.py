import os
import subprocess
import sys
from pathlib import Path

import pytest

import fragprobe

SUITE = Path(__file__).with_name("suites") / "suite_launch.py"


@pytest.mark.clients
def test_launch_takes_the_tensors_of_torch(clients_python, tmp_path):
    """Our Python borrows torch from the clients', which must be of the same version."""
    ask = [clients_python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'), end='')"]
    packages = subprocess.run(ask, capture_output=True, text=True, check=True).stdout
    suite = tmp_path / SUITE.name
    suite.write_text(f"import sys; sys.path.append({packages!r})\n{SUITE.read_text()}")
    ours = {"PYTHONPATH": str(Path(fragprobe.__file__).parents[1])}
    command = [sys.executable, "-m", "pytest", suite.name]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | ours, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
