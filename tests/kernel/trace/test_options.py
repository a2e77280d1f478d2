"""--tensor and --expect, which need no compiler."""

import ml_dtypes
import numpy as np
import pytest

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import expect
from fragprobe.kernel.trace.inputs.given import given_contents
from fragprobe.kernel.trace.tensors import read_tensors

GEMM = ("A:f16[32,64]", "B:f16[64,32]", "C:f32[32,32]")


def contents(text, folder=""):
    return given_contents(read_tensors([text])[0], str(folder))


@pytest.mark.parametrize("text", ["A:f16[4,8]", " A : half [ 4, 8, ] ", "A:FP16[4x8]", "A:float16[04,8]"])
def test_a_tensor_may_be_spelled_in_several_ways(text):
    assert str(read_tensors([text])[0]) == "A:f16[4,8]"


def test_contents_come_from_a_number_or_a_file(tmp_path):
    values = np.arange(6).reshape(2, 3) / 4
    np.save(tmp_path / "f.npy", np.asfortranarray(values))
    np.save(tmp_path / "bf16.npy", values.astype(ml_dtypes.bfloat16))
    assert contents("A:f16[2,3]=f.npy", tmp_path).tolist() == values.tolist()
    assert contents("A:bf16[2,3]=bf16.npy", tmp_path).astype(float).tolist() == values.tolist()
    assert contents("A:e4m3[2]=-1.5").astype(float).tolist() == [-1.5, -1.5]
    for text, words in (
        ("A:f16[3,2]=f.npy", r"shape \[2, 3\]"),
        ("A:s8[2,3]=f.npy", "cannot hold the value 0.25"),
    ):
        with pytest.raises(BadInput, match=words):
            contents(text, tmp_path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tensor", "D[4]"], "--tensor 'D[4]' is not NAME:TYPE[SIZES]"),
        (["--tensor", "D:f17[4]"], "cannot have the type f17"),
        (["--tensor", "D:f16[4,0]"], "each a positive whole number"),
        (["--tensor", "D:f16[]"], "each a positive whole number"),
        (["--tensor", "A:f16[4]"], "--tensor A is given twice"),
        (["--tensor", "np:f16[4]"], "cannot be called np"),
        (["--tensor", "D:f16[1000000,1000000]"], "the limit is 67,108,864"),
        (["--tensor", "D:u8[4]=-1"], "cannot hold the value -1"),
        (["--tensor", "D:f16[4]=none.npy"], "cannot read none.npy"),
        (["--tensor", f"D:f16[4]={__file__}"], "not an array of numbers"),
        (["--tensor", "D:f16[4]=gauss(0,1)"], "the distributions are uniform(0,1), normal(0,0.1)"),
        (["--tensor", "D:f16[4]=normal(0)"], "it takes two numbers"),
        (["--tensor", "D:f16[4]=normal(0,nan)"], "it takes two numbers"),
        (["--tensor", "D:f16[4]=normal(0,-1)"], "the standard deviation is negative"),
        (["--tensor", "D:f16[4]=uniform(1,1)"], "the range is empty"),
        (["--tensor", "D:f16[4]=uniform(0,1e6)"], "the range does not fit f16"),
        (["--tensor", "D:u8[4]=randint(0,257)"], "the range does not fit u8"),
        (["--tensor", "D:u8[4]=randint(0,1.5)"], "it takes whole numbers"),
        (["--tensor", "D:s32[4]=normal(0,1)"], "s32 holds no fractions"),
        (["--expect", "A @ B"], "--expect 'A @ B' is not OUT = expression"),
        (["--expect", "C == A @ B"], "is not OUT = expression"),
        (["--expect", "C = A @"], "is not a Python expression"),
        (["--expect", "C = (yield)"], "is not a Python expression"),
        (["--expect", "C = 1" + "+1" * 900], "has too many operations"),
        (["--expect", "C = A @ X"], "uses X, which is no tensor. The tensors are A, B, C."),
        (["--expect", "D = A @ B"], "uses D, which is no tensor"),
        (["--expect", "C = B @ A"], "gives the shape [64, 64], but C is [32, 32]"),
        (["--expect", "C = (A @ B)[0]"], "gives the shape [32]"),
        (["--expect", "C = A @ A"], "A is [32, 64]"),
        (["--expect", "C = 'x'"], "not real numbers"),
        (["--expect", "C = 1", "--expect", "C = 2"], "given twice for C"),
        (["--expect", "C = 1", "--rtol", "-1"], "--rtol must be"),
        (["--atol", "1"], "--atol needs --expect"),
        (["--call", " ; "], "--call is empty"),
        (["--call", "f(); } void g() {"], "has a } that closes nothing"),
        (["--call", "f(A"], "lacks a closing )"),
        (["--call", "f();\n#include <x>"], "stray '#'"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_compiled(run, options, words):
    tensors = [word for text in GEMM for word in ("--tensor", text)]
    result = run("trace", __file__, "--nvcc", "/no/nvcc", "--arch=sm_80", *tensors, "--call", "f()", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_an_output_is_an_input_too_only_if_it_is_read_first():
    tensors = read_tensors(["A:f32[2]", "S:f32[2]", "O:f32[2]"])
    assert expect.pure_outputs(expect.read_expectations(["S = A", "O = S + O"], tensors)) == {"S"}


def test_contents_come_from_a_seeded_distribution():
    uniform, normal = (
        contents("A:f32[9999]=uniform(-1, 3)"),
        contents("A:bf16[9999]= Normal(5,0.1)").astype(float),
    )
    assert (round(uniform.min(), 1), round(uniform.max(), 1)) == (-1, 3)
    assert (round(normal.mean(), 2), round(normal.std(), 2)) == (5, 0.1)
    assert set(contents("A:u8[9999]=randint(0,256)").tolist()) == set(range(256))
    assert set(contents("A:f16[999]=randint(-1,2)").tolist()) == {-1, 0, 1}
    assert (uniform == contents("A:f32[9999]=uniform(-1,3)")).all()
    assert (uniform != contents("B:f32[9999]=uniform(-1,3)")).all()


def test_a_file_of_a_type_that_numpy_does_not_name_is_read_only_as_that_type(tmp_path):
    values = np.array([0.5, -3, 12])
    for name, dtype in (("e5m2", "float8_e5m2"), ("e4m3", "float8_e4m3fn"), ("bf16", "bfloat16")):
        np.save(tmp_path / f"{name}.npy", values.astype(getattr(ml_dtypes, dtype)))
        assert contents(f"A:{name}[3]={name}.npy", tmp_path).astype(float).tolist() == values.tolist()
    assert contents("A:f32[3]=e5m2.npy", tmp_path).tolist() == values.tolist()
    assert contents("A:u16[3]=bf16.npy", tmp_path).tolist() == [0x3F00, 0xC040, 0x4140]
    for text, likely in (("A:f16[3]=bf16.npy", "bf16"), ("A:e5m2[3]=e4m3.npy", "e4m3")):
        with pytest.raises(BadInput, match=f"does not say what .* numpy.save writes {likely} that way"):
            contents(text, tmp_path)
