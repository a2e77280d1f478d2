"""Instructions that compute a value from registers alone.

Where the ISA leaves a result open, such as the bits of a NaN, they give what an sm_90 card gives.
`operands` lets a lowering write integer arithmetic as Python does, and `numbers` has the steps for floats.
"""
