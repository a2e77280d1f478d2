"""The tensor cores of sm_100, and their tensor memory. None of this has been compared with a GPU.

    issuing      what the instructions have in common
    memory       alloc, dealloc, relinquish_alloc_permit, ld, st and their waits
    mma_syntax   the qualifiers and operands of tcgen05.mma
    quarters     which part of each operand a quarter of the lanes works on
    mma, copy    tcgen05.mma and tcgen05.cp
    completion   commit and the fences

A *pair* is two blocks of a cluster whose ranks differ only in the lowest bit, and that work together under
cta_group::2. An address has the lane in its upper half, and the column in its lower half.
"""
