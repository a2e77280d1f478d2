"""Build and run the user's kernels in the PTX interpreter, and find their faults.

build/      source files to a `Program`, and the library that stands in for CUDA's
images/     read fatbins and cubins
command/    `execute` runs a command of the user's, and serves each of its processes
runtime/    `serve` runs a program, and answers its calls of the CUDA runtime
runner      runs each launch under the checks, within the time limit
result      the findings and the evidence of one run, which `report/kernel` prints
arrays      launches on numpy arrays, with no program; `single_launch` adds the checks, for the API
arguments   Python values to a kernel's parameters, and arrays to device memory
assembled   what ptxas makes of PTX that comes with no program; `entry_registers` needs no ptxas
layouts     the fragment layouts that a kernel runs with
"""
