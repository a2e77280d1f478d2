import re
from pathlib import Path

import pytest


@pytest.mark.clients
def test_the_suite(check_suite, clients_python, tmp_path):
    done = check_suite(clients_python, "tilelang", TILELANG_CACHE_DIR=str(tmp_path / "users_cache"))
    assert not (tmp_path / "users_cache").exists()
    # TileLang has no Python line for the copies of a pipeline that it gives to a warp of their own.
    file, line = re.search(r"load at (\S+\.cu):(\d+)", done.stdout).groups()
    assert "tma_load" in Path(file).read_text().splitlines()[int(line) - 1]


@pytest.mark.gpu
def test_the_suite_on_the_card(check_on_the_card):
    check_on_the_card("tilelang", "torch", "tilelang")
