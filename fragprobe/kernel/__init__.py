"""Build and run the user's kernels in the PTX interpreter, and find their faults.

build/      source files to a `Program`: an executable, and the PTX of its kernels
runtime/    `serve` runs a program, and answers its calls of the CUDA runtime
runner      runs each launch under the checks, within the time limit
result      the findings and the evidence of one run, which `report/kernel` prints
arrays      launches on numpy arrays, with no program; `single_launch` adds the checks, for the API
arguments   Python values to a kernel's parameters, and arrays to device memory
entry_registers, ptx_occupancy    what ptxas gives a kernel, and so how many blocks fit
layouts     the fragment layouts that a kernel runs with
"""
