import pytest


@pytest.mark.clients
def test_torchs_own_operations(check_suite, clients_python):
    check_suite(clients_python, "torch")


@pytest.mark.clients
def test_triton_gluon_and_compiled_functions(check_suite, clients_python):
    check_suite(clients_python, "triton")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "triton"])
def test_the_right_tests_pass_on_the_card(check_on_the_card, name):
    check_on_the_card(name, "torch", "triton")
