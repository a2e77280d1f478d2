"""Build the graph of values from a launch's log, with one rule for each operation of the IR.

instrument   chooses what the core logs: the instructions that may handle tensor data, and what steers them
recorder     keeps each launch's log, and replays it
entries      reads a log's entries
lockstep     puts the warps' entries together, as far as their `dependences` allow
step         what a rule works with; `recording` has the graph and the memory that it changes
rules        the table of the rules in the modules below
bits         the rules for moves, shifts, masks, selections and shuffles
arithmetic   those for conversions and elementwise functions
memory       those for loads, stores, atomics and copies; `addresses` tells where they lead
matrices     those for the matrix moves and the multiplies, and `tensor_memory` those for tcgen05
"""
