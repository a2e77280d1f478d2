import pytest


@pytest.mark.clients
def test_the_suite(check_suite, clients_python):
    check_suite(clients_python, "pycuda")


@pytest.mark.gpu
def test_the_suite_on_the_card(check_on_the_card):
    check_on_the_card("pycuda", "pycuda")
