"""Find values that were never written, and that reach an output, an address or a branch.

Beside its real value, a register or a byte can have an *other value*: what it would hold if unwritten memory
and registers were full of garbage. An instruction that reads such a value is rehearsed, that is, run again on
the other values. Its results are garbage exactly where the two runs differ. So no instruction needs a rule of
its own, and garbage that is masked off, not selected or multiplied by zero disappears by itself.

    checker     the observer
    values      the garbage, and the marks that say where it came from
    memory      the marks and other values of memory
    registers   those of registers
    rehearsal   the second run of an instruction
    detours     branches on garbage that only compute
    uses        which uses are findings
    libraries   which code belongs to CUB and Thrust
    padding     which stores only copy the padding of a struct
    bit_fields  which stores only fill some bits of a word

Steps are watched only while some register holds garbage.
"""
