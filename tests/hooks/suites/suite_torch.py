"""torch's own operations on the device.

Tests with `only_here` in their names rest on more than a card promises.
"""

import copy
import io

import pytest
import torch
from torch.nn import functional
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
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 50, device="cuda")
    assert (there + torch.tensor(1.0))[torch.tensor([0])].tolist() == [[2, 2]]


def test_outputs_and_storage_can_be_resized():
    out = torch.empty(0, device="cuda")
    torch.add(torch.arange(3.0, device="cuda"), 1, out=out)
    assert out.resize_(5)[:3].tolist() == [1, 2, 3]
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


def test_faulty_stream_that_does_not_wait():
    """race at UNORDERED

    torch's mul
    """
    x = torch.ones(64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x * 2  # UNORDERED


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
    assert padded.index_fill_(1, torch.tensor([2, 3], device="cuda"), 0).sum().item() == 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_faulty_comparison_of_unwritten_elements(dtype):
    """uninitialized at COMPARED

    never written
    """
    out = torch.empty(8, dtype=dtype, device="cuda")
    out[:7] = 0
    assert_close(out, torch.zeros_like(out))  # COMPARED


def test_only_here_the_host_gets_no_zeros_for_unwritten_elements():
    assert torch.empty(2, device="cuda").cpu().isnan().all()


def test_faulty_operation_that_only_cuda_has():
    """error at LACKING

    aten::_fused_dropout
    """
    torch._fused_dropout(torch.ones(2, device="cuda"), 0.5)  # LACKING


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
