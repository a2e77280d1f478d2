"""Read and link PTX. `ir` gives its instructions their meaning.

parse/       text to a `Module` of functions, variables and instructions
linker       the addresses and first values of variables, and the functions that names refer to
kernel       one kernel: its parameters, its shared memory, and the functions that it can reach
types        the types of registers; `values` has literals, and `formats` the narrow floats
tensor_map   the 128 bytes that describe a tensor to a bulk copy, with their `_bits` and `_modes`
errors       the ways in which running PTX can stop, and a `Finding`
"""
