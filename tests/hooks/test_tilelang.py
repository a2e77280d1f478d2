import pytest


@pytest.mark.clients
def test_the_suite(check_suite, clients_python, tmp_path):
    check_suite(clients_python, "tilelang", TILELANG_CACHE_DIR=str(tmp_path / "users_cache"))
    assert not (tmp_path / "users_cache").exists()


@pytest.mark.gpu
def test_the_suite_on_the_card(check_on_the_card):
    check_on_the_card("tilelang", "torch", "tilelang")
