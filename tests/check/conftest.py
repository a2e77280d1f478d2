import json

import pytest


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test is a project of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(run):
    """`fragprobe check --format json`, as its exit code and its document."""

    def check(*arguments):
        result = run("check", *arguments, "--format", "json")
        document = json.loads(result.stdout)
        assert document["ok"] == (result.exit_code == 0)
        return result.exit_code, document

    return check
