import json

import pytest


@pytest.fixture
def report_of(run_program, tmp_path):
    def run_it(source, *options, arch="sm_90"):
        result = run_program(source, "--arch", arch, "--report", tmp_path / "report.json", *options)
        assert result.printed == "", "the program's own check has failed"
        return json.loads((tmp_path / "report.json").read_text())

    return run_it
