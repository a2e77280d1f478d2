"""Unwritten memory may be filled four bits at a time, although each step writes the other bits back."""

import pytest
from ptx.handwritten import module_text

from fragprobe.kernel.arrays import InterpretedModule

# Thread t owns field t % 8 of word t / 8. %r2 masks the other fields, and %r3 has the new bits.
OWN_FIELD = """shr.u32 %r1, %t, 3; mad.wide.u32 %d1, %r1, 4, %data; and.b32 %r1, %t, 7; shl.b32 %r1, %r1, 2;
    shl.b32 %r2, 15, %r1; not.b32 %r2, %r2; rem.u32 %r3, %t, 5; shl.b32 %r3, %r3, %r1;"""
INSERT = "and.b32 %r5, %r4, %r2; or.b32 %r5, %r5, %r3;"
CLEAR, SET = "red.and.b32 [%d1], %r2;", "red.or.b32 [%d1], %r3;"
LOOK_UP = """.visible .entry look_up(.param .u64 data) { .reg .b32 %r; .reg .b64 %d;
    ld.param.u64 %d, [data]; ld.u32 %r, [%d];
    popc.b32 %r, %r; mad.wide.u32 %d, %r, 1, %d; ld.u8 %r, [%d]; }"""


def stores_in_turn(fields):
    load_and_store = f"@%p1 ld.u32 %r4, [%d1]; {INSERT} @%p1 st.u32 [%d1], %r5;"
    return "".join(f"setp.eq.u32 %p1, %r1, {4 * each}; {load_and_store}" for each in range(fields))


def swap_loop(update):
    return f"""ld.u32 %r4, [%d1]; again: {update} atom.cas.b32 %r6, [%d1], %r4, %r5;
        setp.ne.u32 %p1, %r6, %r4; mov.b32 %r4, %r6; @%p1 bra again;"""


def uses_of_garbage(body):
    """One kernel runs the body on fresh memory, and the next computes an address from the result."""
    module = InterpretedModule(module_text(OWN_FIELD + body, LOOK_UP))
    address = module.device.memory.allocate(64, "C")
    module.device.memory.shadows.forget_contents(address)
    found = [each for kernel in ("k", "look_up") for each in module.launch(kernel, [address]).findings]
    return {finding.sites[0].role for finding in found}


@pytest.mark.parametrize(
    "body", [stores_in_turn(8), CLEAR + SET, swap_loop(INSERT)], ids=["st", "red", "cas"]
)
def test_a_word_is_written_once_all_of_its_fields_are(body):
    assert not uses_of_garbage(body)


@pytest.mark.parametrize(
    ("body", "role"),
    [(stores_in_turn(7), "store"), (SET, "atomic"), (swap_loop("add.u32 %r5, %r4, %t;"), "branch")],
    ids=["a field is missing", "never cleared", "a sum"],
)
def test_garbage_that_stays_in_the_word_is_a_finding(body, role):
    assert uses_of_garbage(body) == {role}
