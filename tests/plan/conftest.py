import json

import pytest


@pytest.fixture
def ask(run, request):
    """The JSON of the test module's COMMAND, planned from the formulas."""

    def ask(*words):
        result = run(request.module.COMMAND, *words, "--source", "formula", "--format", "json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return ask
