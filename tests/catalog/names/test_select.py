"""Names, options, defaults and architectures."""

import random
import subprocess
import sys

import pytest

from fragprobe.arch import Arch, parse_arch
from fragprobe.catalog.families import fragments
from fragprobe.catalog.names.parse import MAX_TEXT
from fragprobe.catalog.names.select import Query, lookup, resolve, select, siblings
from fragprobe.errors import BadInput


def one(text=None, arch=None, **options):
    return str(resolve(Query(text, **options), arch and parse_arch(arch)))


def many(text=None, *archs, **options):
    return [str(subject) for subject in select(Query(text, **options), [parse_arch(a) for a in archs])]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"shape": "16x16x16"}, "wmma.m16n16k16.c.f32@sm_80"),
        ({"shape": "16x16x16", "operand": "b"}, "wmma.m16n16k16.b.f16.row@sm_80"),
        ({"shape": "16x8x16"}, "mma.m16n8k16.c.f32@sm_80"),
        ({"shape": "16x8x16", "operand": "meta"}, "mma.sp.m16n8k16.meta.f16@sm_80"),
        ({"shape": "16x8x32", "arch": "sm_80"}, "mma.m16n8k32.c.s32@sm_80"),
        ({"shape": "16x8x32", "operand": "a", "dtype": "fp8"}, "mma.m16n8k32.a.e4m3@sm_89"),
        ({"shape": "16x8x16", "operand": "a", "major": "row"}, "mma.m16n8k16.a.f16@sm_80"),
        ({"shape": "16x8x16", "operand": "all", "dtype": "bf16"}, "mma.m16n8k16.a.bf16@sm_80"),
        ({"shape": "64x24x16"}, "wgmma.m64n24k16.c.f32@sm_90a"),
        ({"text": "ldmatrix.x4"}, "ldmatrix.m8n8.x4.b16@sm_80"),
        ({"text": "ldmatrix.m8n8.x4.b16", "operand": "addr"}, "ldmatrix.m8n8.x4.addr.b16@sm_80"),
        ({"text": "mma.sp.m16n8k32.meta.f16", "selector": "1"}, "mma.sp.m16n8k32.meta.f16.sel1@sm_80"),
        ({"text": "mma.m16n8k64.sfb.ue4m3", "selector": "0,1"}, "mma.m16n8k64.sfb.ue4m3.4x.sel0_1@sm_120a"),
        ({"text": "mma.m16n8k64.sfa.ue8m0"}, "mma.m16n8k64.sfa.ue8m0.2x@sm_120a"),
        ({"text": "mma.m16n8k64.sfa.4x"}, "mma.m16n8k64.sfa.ue4m3.4x@sm_120a"),
        ({"text": "mma.sp.sfb.4x.ue8m0"}, "mma.sp.m16n8k128.sfb.ue8m0.4x@sm_120a"),
        ({"text": "mma.m16n8k32.a.e2m1"}, "mma.m16n8k32.a.e2m1.f8f6f4@sm_120a"),
        ({"text": "tcgen05.ld.x4", "shape": "32x32b"}, "tcgen05.ld.32x32b.x4.b32@sm_100a"),
        ({"text": "mma.m16n8k16.d.f16"}, "mma.m16n8k16.c.f16@sm_80"),
        ({"text": '\ufeff "MMA.16816.half.A@RTX 4090"\r\n'}, "mma.m16n8k16.a.f16@sm_89"),
    ],
)
def test_defaults_fill_in_what_is_left_out(options, expected):
    assert one(**options) == expected


@pytest.mark.parametrize(
    ("field", "spellings", "name"),
    [
        (
            "shape",
            ["16x16x16", "16X16X16", "16,16,16", "16, 16, 16", "m16n16k16"],
            "wmma.m16n16k16.a.f16.row",
        ),
        ("shape", [".m16n8k16", "16816", "M16N8K16"], "mma.m16n8k16.a.f16"),
        ("operand", ["a", "A", "matrix_a", "wmma::matrix_a"], "wmma.m16n16k16.a.f16.row"),
        ("operand", ["c", "d", "acc", "accumulator"], "wmma.m16n16k16.c.f32"),
        ("dtype", ["f16", "fp16", "half", "__half", "float16", "torch.float16"], "wmma.m16n16k16.a.f16.row"),
        ("dtype", ["s8", "int8", "signed char"], "wmma.m16n16k16.a.s8.row"),
        ("dtype", ["bf16", "__nv_bfloat16"], "wmma.m16n16k16.a.bf16.row"),
        ("major", ["col", "col_major", "Column-Major"], "wmma.m16n16k16.a.f16.col"),
    ],
)
def test_every_spelling_means_the_same(field, spellings, name):
    for spelling in spellings:
        assert one(**{"shape": "16x16x16", "operand": "a", field: spelling}) == f"{name}@sm_80"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "8x8x4", "dtype": "f64"}, r"ambiguous.*\n  wmma.m8n8k4.c.f64\n  mma.m8n8k4.c.f64$"),
        ({"shape": "16x16x16", "dtype": "bf16"}, r"a.bf16.row\n.*b.bf16.row$"),
        ({"family": "wgmma"}, "Choose with --shape: m64n8k8"),
        ({"text": "mma.m16n8k16.a.f16", "operand": "b"}, "--operand b contradicts mma.m16n8k16.a.f16"),
        ({"text": "mma.m16n8k16.a.f16", "shape": "16x8x8"}, "contradicts .* whose shape is m16n8k16"),
        ({"text": "mma.m16n8k16.a.f16", "major": "col"}, "The choices are row"),
        ({"text": "wmma.m16n16k16.c.f32", "major": "row"}, "same for both majors"),
        ({"text": "mma.m16n8k16.a.f16@sm_80", "arch": "sm_90"}, "@sm_80 contradicts --arch sm_90"),
        ({"text": "mma.sp.m16n8k32.meta.f16", "selector": "2"}, "selector 2. The choices are 0, 1"),
        ({"text": "mma.m16n8k16", "operand": "meta"}, "see the family mma.sp"),
        ({"text": "wgmma.m64n8k16", "operand": "b"}, "reads B from shared memory"),
        ({"text": "mma.m16n16k16"}, "The nearest are m16n8k16.*m16n16k16 is a shape of wmma"),
        ({"text": "wmma.m16n16k16.c.f31"}, "'f31'. The nearest names are wmma.m16n16k16.c.f"),
        ({"text": "ldmatrix.m8n8.x8.b16"}, "silently emits .x1"),
        ({"text": "wmmma"}, "nearest families are wmma"),
        ({"shape": "16x16x16", "dtype": "halff"}, "Unknown type 'halff'. The nearest are half"),
        ({"shape": "sixteen"}, "Write it as 16x16x16"),
        ({"text": "x" * (MAX_TEXT + 1)}, "the limit is 16,384"),
        ({"shape": "1" * 5000}, "--shape is 5,000 characters long"),
    ],
)
def test_a_bad_question_is_told_the_cause_and_the_choices(options, message):
    with pytest.raises(BadInput, match=message):
        one(**options)


def test_a_chip_has_its_a_features_but_a_plain_target_does_not():
    assert one("wgmma.m64n8k16.c.f32", "H100") == "wgmma.m64n8k16.c.f32@sm_90a"
    assert one("wgmma.m64n8k16.c.f32@sm_90a", "H100") == "wgmma.m64n8k16.c.f32@sm_90a"
    with pytest.raises(BadInput, match="Use sm_90a"):
        one("wgmma.m64n8k16.c.f32", "sm_90")


def test_a_family_target_lacks_only_the_sparse_4_bit_block_scaling():
    assert one("mma.m16n8k64.a.e2m1", "sm_120f").endswith("@sm_120f")
    with pytest.raises(BadInput, match="Use sm_120a"):
        one("mma.sp.m16n8k128.a.e2m1", "sm_120f")


def test_the_wrong_architecture_is_told_what_it_has_instead():
    with pytest.raises(BadInput) as refusal:
        one("wgmma.m64n8k16.c.f32", "A100")
    assert str(refusal.value) == (
        "wgmma needs sm_90a, and A100 is sm_80.\nOn sm_80, see: fragprobe list --arch sm_80 --family mma"
    )
    with pytest.raises(BadInput, match="--arch sm_100a --family tcgen05"):
        one("wgmma.m64n8k16.c.f32", "B200")


def test_the_attached_gpu_is_the_default_where_it_has_the_fragment():
    def on(number, name):
        return str(resolve(Query(name), attached=lambda: Arch(number)).arch)

    assert on(75, "wmma.m16n16k16.c.f32") == "sm_75"
    assert on(75, "mma.m16n8k16.c.f32") == "sm_80"
    assert on(90, "wgmma.m64n8k16.c.f32") == "sm_90a"


def test_the_gpu_is_not_asked_when_an_architecture_is_named():
    resolve(Query("mma.m16n8k16.c.f32@sm_86"), attached=pytest.fail)
    resolve(Query("mma.m16n8k16.c.f32"), Arch(86), attached=pytest.fail)


def test_a_sweep_applies_no_defaults():
    assert many("mma.m16n8k8", "sm_75") == [
        f"mma.m16n8k8.{operand}@sm_75" for operand in ("a.f16", "b.f16", "c.f32", "c.f16")
    ]
    assert len(many(None, "sm_80", family="wmma")) == 75
    assert len(many()) == len(fragments())


def test_a_whole_name_sweeps_only_itself():
    assert many("ldmatrix.m8n8.x4.b16", "75", "80", "80") == [
        f"ldmatrix.m8n8.x4.b16@sm_{n}" for n in (75, 80)
    ]
    assert many("ldmatrix.m8n8.x4.b16", family="ldmatrix") == ["ldmatrix.m8n8.x4.b16@sm_80"]


def test_wildcards_match_names_and_take_an_architecture():
    assert many("mma.m8n8*.c.s32@T4") == [f"mma.m8n8k{k}.c.s32@sm_75" for k in (16, 32, 128)]
    with pytest.raises(BadInput, match=r"No fragment matches 'wwma\.\*'"):
        many("wwma.*")


def test_a_sweep_skips_architectures_that_lack_a_fragment_unless_all_do():
    assert many("stmatrix.m8n8.x1.b16", "sm_80", "sm_90") == ["stmatrix.m8n8.x1.b16@sm_90"]
    with pytest.raises(BadInput, match="needs sm_90 or later, not sm_80"):
        many("stmatrix.m8n8.x1.b16", "sm_80", "sm_86")


@pytest.mark.parametrize("name", ["", "mma", "mma.m16n8k16", "MMA.m16n8k16.a.f16", "mma.m16n8k16.d.f32"])
def test_lookup_takes_only_canonical_names(name):
    assert lookup(name) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wmma.m16n16k16.c.f32", "a.f16.row b.f16.row c.f32"),
        ("wmma.m16n16k16.b.u8.col", "a.u8.col b.u8.col c.s32"),
        ("wmma.m8n8k32.c.s32", "a.s4.row b.s4.col c.s32"),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.bf16.bf16.f32", "a.bf16.row b.bf16.col c.f32"),
        ("mma.m16n8k32.c.s32", "a.s8 b.s8 c.s32"),
        ("mma.sync.aligned.m16n8k32.row.col.s32.u4.s4.s32", "a.u4 b.s4 c.s32"),
        ("mma.sp.m16n8k16.meta.tf32", "a.tf32 b.tf32 c.f32"),
        ("wgmma.m64n8k16.a.bf16", "a.bf16 c.f32"),
    ],
)
def test_siblings_are_the_operands_of_one_product(text, expected):
    subject = resolve(Query(text))
    prefix = f"{subject.fragment.family}.{subject.fragment.shape}"
    found = {operand: other.fragment.name for operand, other in siblings(subject, Query(text)).items()}
    assert found == {name[0]: f"{prefix}.{name}" for name in expected.split()}


def test_a_load_has_no_siblings():
    with pytest.raises(BadInput, match="no operand of a multiply"):
        siblings(resolve(Query("ldmatrix.m8n8.x4.b16")))


def test_the_words_of_a_name_may_come_in_any_order_and_case():
    rng = random.Random(2)
    for fragment in rng.sample(fragments(), 300):
        words = fragment.name.removeprefix(fragment.family).split(".")[1:]
        rng.shuffle(words)
        assert resolve(Query(".".join((fragment.family, *words)).upper())).fragment == fragment


def test_a_canonical_name_loads_no_other_family_and_no_parser():
    script = (
        "import sys; from fragprobe.catalog.names.select import *; "
        "resolve(Query('wgmma.m64n24k16.c.f32@H100')); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "fragprobe.catalog.families.wgmma" in loaded.split()
    unneeded = ("families.mma", "names.search", "names.spelling", "names.paste", "names.refusals")
    assert not {f"fragprobe.catalog.{name}" for name in unneeded} & set(loaded.split())


def test_simt_may_come_anywhere_in_a_name_like_any_other_family():
    policy = "warp4x8.rmi2.mma4x4x1"
    assert one(f"m32n64k8.simt.c.f32.{policy}") == one(f"simt.m32n64k8.c.f32.{policy}")


@pytest.mark.parametrize(
    "options", [{"text": "m16n8k16.simt"}, {"text": ".simt"}, {"family": "simt.", "shape": "32x64x8"}]
)
def test_a_simt_fragment_with_no_policy_is_told_what_it_needs(options):
    with pytest.raises(BadInput, match="A SIMT fragment needs --warp-shape"):
        one(**options)


@pytest.mark.parametrize("option", ["warp_shape", "lane_layout", "lane_mma"])
@pytest.mark.parametrize("value", ["", "4x8"])
def test_an_option_of_simt_is_refused_for_another_family_even_if_empty(option, value):
    with pytest.raises(BadInput, match="describe the simt family, not mma"):
        one("mma.m16n8k16.c.f32", **{option: value})


def test_a_hyphen_does_not_make_a_name_an_opcode():
    assert resolve(Query("wmma.col-major.16x16x16.a")).fragment.name == "wmma.m16n16k16.a.f16.col"
