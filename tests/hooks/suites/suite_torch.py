"""torch's own operations on the device.

Tests with `only_here` in their names rest on more than a card promises.
"""

import copy
import io
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close

NARROW = [torch.float16, torch.bfloat16]


def test_there_is_one_device():
    assert torch.cuda.is_available()
    assert torch.cuda.get_device_capability() >= (8, 0)
    assert torch.cuda.get_device_properties(0).multi_processor_count > 0
    assert torch.ones(1, device="cuda").device == torch.device("cuda", 0)
    assert torch.accelerator.current_accelerator().type == "cuda"


def test_views_share_their_bytes():
    whole = torch.arange(24.0, device="cuda").view(2, 3, 4)
    part = whole.transpose(0, 2)[1:, ::2]
    part.neg_()
    expected = torch.arange(24.0).view(2, 3, 4)
    expected.transpose(0, 2)[1:, ::2].neg_()
    assert part.data_ptr() == whole.data_ptr() + 4
    assert torch.equal(whole.cpu(), expected)


def test_a_model_trains_as_on_the_cpu():
    torch.manual_seed(0)
    layers = [torch.nn.Conv1d(2, 4, 3), torch.nn.BatchNorm1d(4), torch.nn.GELU(), torch.nn.Flatten()]
    here = torch.nn.Sequential(*layers, torch.nn.LayerNorm(24), torch.nn.Linear(24, 5)).double()
    there, inputs, labels = copy.deepcopy(here).cuda(), torch.randn(6, 2, 8).double(), torch.arange(6) % 5
    for model, device in ((here, "cpu"), (there, "cuda")):
        optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        for _ in range(2):
            optimiser.zero_grad()
            functional.cross_entropy(model(inputs.to(device)), labels.to(device)).backward()
            optimiser.step()
    assert_close(there.state_dict(), here.state_dict(), check_device=False)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU, lambda size, _: torch.nn.RMSNorm(size)])
def test_layers_that_have_fused_kernels_on_a_card(kind):
    here, x, results = kind(4, 3).double(), torch.randn(2, 2, 4).double(), []
    for model, device in ((copy.deepcopy(here).cuda(), "cuda"), (here, "cpu")):
        out = model(x.to(device))[0]
        results.append([out, *torch.autograd.grad(out.sum(), list(model.parameters()))])
    assert_close(*results, check_device=False)


def test_a_program_may_ask_for_cudnn_and_flash_attention():
    x = torch.ones(1, 1, 8, 8, device="cuda", dtype=torch.float16)
    with torch.backends.cudnn.flags(enabled=True), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        assert functional.conv2d(functional.scaled_dot_product_attention(x, x, x), x).item() == 64


def test_ctc_loss():
    given = torch.randn(5, 1, 3).log_softmax(2), torch.tensor([[1, 2]]), torch.tensor([5]), torch.tensor([2])
    assert_close(functional.ctc_loss(*(each.cuda() for each in given)).cpu(), functional.ctc_loss(*given))


def test_gradient_that_is_known_to_be_zero():
    x = torch.ones(2, device="cuda", requires_grad=True)
    assert torch.autograd.grad(x.sgn().sum(), x)[0].tolist() == [0, 0]


def test_attention_and_autocast():
    query = torch.randn(1, 2, 8, 16, device="cuda", requires_grad=True)
    with torch.autocast("cuda"):
        out = functional.scaled_dot_product_attention(query, query, query, is_causal=True)
        assert (out.dtype, out.softmax(-1).dtype) == (torch.float16, torch.float32)
    out.sum().backward()
    wide = query.detach().cpu()
    expected = functional.scaled_dot_product_attention(wide, wide, wide, is_causal=True)
    assert_close(out.cpu().float(), expected, atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_numbers_add_up_in_f32(dtype):
    torch.manual_seed(0)
    x, weight, grad = (torch.randn(size).to(dtype) for size in ((4096, 32), 32, (4096, 32)))
    results = []
    for device, type in (("cuda", dtype), ("cpu", torch.float64)):
        own = weight.to(device, type).requires_grad_()
        functional.layer_norm(x.to(device, type), [32], own).backward(grad.to(device, type))
        product = x.to(device, type).T @ grad.to(device, type)
        results.append([each.to("cpu", dtype) for each in (own.grad, product, x.to(device, type).sum(0))])
    assert_close(*results, atol=1e-2, rtol=2e-2)


@pytest.mark.parametrize("dtype", NARROW)
def test_results_have_the_types_of_a_card(dtype):
    x = torch.ones(2, 4, device="cuda", dtype=dtype, requires_grad=True)
    out, mean, _ = torch.native_layer_norm(x, [4], None, None, 1e-5)
    assert (out.dtype, mean.dtype) == (dtype, torch.float32)
    wide = x.softmax(-1, dtype=torch.float32)
    wide[0, 0].backward()
    assert (wide.dtype, x.grad.dtype, x.sum(dtype=torch.float32).dtype) == (
        torch.float32,
        dtype,
        torch.float32,
    )


@pytest.mark.parametrize("dtype", NARROW)
def test_a_product_can_keep_its_f32_sums(dtype):
    x = torch.full((2, 257), 1.0, device="cuda", dtype=dtype)
    assert torch.mm(x, x.T, out_dtype=torch.float32).tolist() == [[257, 257]] * 2
    assert torch.mm(x, x.T, out_dtype=torch.float32, out=torch.empty(2, 2, device="cuda"))[0, 0] == 257


def test_a_number_is_added_in_f32():
    assert (torch.full((1,), -6e4, device="cuda", dtype=torch.float16) + 7e4).item() == 1e4


def test_integers_saturate_and_divide_by_zero():
    numbers = torch.tensor([torch.inf, -torch.inf, torch.nan, 2], device="cuda").int()
    assert numbers.tolist() == [2**31 - 1, -(2**31), 0, 2]
    assert (numbers // numbers)[3].item() == 1


def test_fp8_product_with_scales():
    left, right = torch.randint(-3, 4, (2, 32, 64), device="cuda").float()
    rows, columns = 2.0 ** torch.randint(3, (2, 32, 1), device="cuda")
    factors = left.to(torch.float8_e4m3fn), right.to(torch.float8_e4m3fn).T
    product = torch._scaled_mm(*factors, rows, columns.T, out_dtype=torch.bfloat16)
    assert_close(product, ((left * rows) @ (right * columns).T).bfloat16())


def test_only_here_fp4_product_with_scales_in_tiles():
    """Only Blackwell has it. Row 33's second block has the scale at byte 16 + 4 + 1 of its tile."""
    ones_and_twos = torch.full((128, 32), 0x42, dtype=torch.uint8, device="cuda").view(torch.float4_e2m1fn_x2)
    scales = torch.ones(2, 512, device="cuda")
    scales[0, 21] = 2
    product = torch._scaled_mm(
        ones_and_twos, ones_and_twos.T, *scales.to(torch.float8_e4m3fn), out_dtype=torch.float32
    )
    assert product[:, 0].tolist() == [160 + 40 * (row == 33) for row in range(128)]


def test_what_a_card_refuses_is_refused():
    there = torch.ones(2, 2, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2, 2)
    with pytest.raises(RuntimeError, match="type"):
        there @ there.half()
    with pytest.raises(RuntimeError, match="not implemented for 'Int'"):
        there.int() @ there.int()
    with pytest.raises(RuntimeError, match="indices should be"):
        torch.ones(2)[there.long()]
    with pytest.raises(RuntimeError, match="single memory location"):
        there.view(-1)[1:].add_(there.view(-1)[:-1])
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 50, device="cuda")
    assert (there + torch.tensor(1.0))[torch.tensor([0])].tolist() == [[2, 2]]


def test_outputs_and_storage_can_be_resized():
    out = torch.empty(0, device="cuda")
    torch.add(torch.arange(3.0, device="cuda"), 1, out=out)
    assert out.resize_(5)[:3].tolist() == [1, 2, 3]
    assert out.set_(out.untyped_storage(), 0, (9,))[:3].tolist() == [1, 2, 3]
    assert out.untyped_storage().resize_(8).nbytes() == 8
    assert out.set_().numel() == 0


def test_generators_repeat_and_leave_the_cpu_alone():
    torch.manual_seed(1)
    on_the_cpu, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = torch.randn(99, device="cuda"), functional.dropout(torch.ones(99, device="cuda"))
    assert not torch.equal(first, torch.randn(99, device="cuda"))
    assert torch.equal(on_the_cpu, torch.get_rng_state())
    torch.cuda.set_rng_state(state)
    assert torch.equal(first, torch.randn(99, device="cuda"))
    assert torch.equal(second, functional.dropout(torch.ones(99, device="cuda")))
    assert torch.equal(
        first, torch.randn(99, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
    )
    with pytest.raises(RuntimeError, match="generator"):
        torch.randn(1, device="cuda", generator=torch.Generator())


def test_threads_that_draw_numbers_leave_the_cpu_alone():
    before = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: torch.randn(2000, device="cuda"), range(150)))
    assert torch.equal(before, torch.get_rng_state())


def test_dlpack_saving_and_copying():
    x = torch.arange(4.0, device="cuda")
    torch.from_dlpack(x)[0] = 7
    torch.save(x, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert (loaded.is_cuda, loaded.tolist(), copy.deepcopy(x).tolist()) == (True, [7, 1, 2, 3], [7, 1, 2, 3])


def test_memory_is_counted():
    before = torch.cuda.memory_allocated()
    x = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() - before == x.numel()
    del x
    assert torch.cuda.max_memory_allocated() >= torch.cuda.memory_allocated() + (1 << 20)


def test_streams_that_wait_for_each_other():
    side, x = torch.cuda.Stream(), torch.ones(64, device="cuda", requires_grad=True)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    side.wait_event(start)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        y = (x * 3).sum()
    torch.cuda.current_stream().wait_stream(side)
    y.backward()
    end.record()
    assert x.grad.sum().item() == 192
    assert start.elapsed_time(end) > 0


def test_faulty_stream_after_a_repeat_that_knows_its_size():
    """race at NO_SYNC"""
    x = torch.ones(4, device="cuda", dtype=torch.int64)
    torch.repeat_interleave(x, output_size=4)
    with torch.cuda.stream(torch.cuda.Stream()):
        x * 2  # NO_SYNC


def test_faulty_stream_that_does_not_wait():
    """race at UNORDERED

    torch's mul
    """
    x = torch.ones(64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x * 2  # UNORDERED


def test_faulty_streams_that_both_write():
    """race at OVERWRITTEN"""
    x = torch.ones(64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.zero_()  # OVERWRITTEN


def test_pinned_memory():
    source, target = torch.arange(8.0).pin_memory(), torch.empty(8, pin_memory=True)
    assert (source.is_pinned(), torch.ones(1).is_pinned()) == (True, False)
    target.copy_(source.cuda(non_blocking=True) + 1, non_blocking=True)
    torch.cuda.current_stream().synchronize()
    assert target.tolist() == list(range(1, 9))


def test_faulty_host_that_reads_too_early():
    """race at EARLY"""
    result = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
    result.tolist()  # EARLY


def test_unwritten_elements_that_decide_nothing():
    padded = torch.empty(4, 4, device="cuda")
    padded[:, :2] = 1
    is_real = torch.arange(4, device="cuda") < 2
    assert torch.where(is_real, padded * 2, 0).sum().item() == 16
    assert padded.half().T.contiguous().cpu()[:2].sum().item() == 8
    assert padded[0].clone()[None].T.mul_(2)[:2].sum().item() == 4
    assert padded.index_fill_(1, torch.tensor([2, 3], device="cuda"), 0).sum().item() == 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_faulty_comparison_of_unwritten_elements(dtype):
    """uninitialized at COMPARED

    never written
    """
    out = torch.empty(8, dtype=dtype, device="cuda")
    out[:7] = 0
    assert_close(out, torch.zeros_like(out))  # COMPARED


@pytest.mark.parametrize("dtype", [torch.float16, torch.int32])
@pytest.mark.parametrize("sign", [1, -1])
def test_faulty_bound_on_unwritten_elements(dtype, sign):
    """uninitialized at BOUNDED"""
    assert not (sign * torch.empty(8, dtype=dtype, device="cuda") > 5).any()  # BOUNDED


def test_faulty_quantisation_of_unwritten_elements():
    """uninitialized at QUANTISED"""
    assert not torch.empty(8, device="cuda").to(torch.int8).any()  # QUANTISED


def test_deterministic_mode_fills_what_is_empty():
    torch.use_deterministic_algorithms(True)
    try:
        floats, integers = torch.empty(2, device="cuda"), torch.empty(2, dtype=torch.int8, device="cuda")
    finally:
        torch.use_deterministic_algorithms(False)
    assert floats.isnan().all() and integers.tolist() == [127, 127]


def test_only_here_the_host_gets_no_zeros_for_unwritten_elements():
    assert torch.empty(2, device="cuda").cpu().isnan().all()


def test_faulty_operation_that_only_cuda_has():
    """error at LACKING

    aten::_fused_dropout
    """
    torch._fused_dropout(torch.ones(2, device="cuda"), 0.5)  # LACKING


def test_faulty_type_that_only_cuda_has():
    """error at HALF_FFT

    aten::_fft_r2c
    """
    torch.fft.rfft(torch.ones(4, device="cuda", dtype=torch.float16))  # HALF_FFT


def test_faulty_graph():
    """error at GRAPH

    CUDA graphs
    """
    torch.cuda.CUDAGraph()  # GRAPH


@pytest.fixture
def ones():
    return torch.ones(64, device="cuda")


def test_faulty_stream_that_does_not_wait_for_a_fixture(ones):
    """race at FIXTURE"""
    with torch.cuda.stream(torch.cuda.Stream()):
        ones * 2  # FIXTURE


def test_faulty_tensor_for_another_process():
    """error at SHARED

    between processes
    """
    ForkingPickler.dumps(torch.ones(2, device="cuda"))  # SHARED
