"""Build the user's sources with nvcc, against the stand-in runtime of cuda/runtime. It needs no numpy.

options     what the user asked for, checked and turned into nvcc's flags
compiler    one source to a `Unit`, through the cache
link        the units to an executable
stubs       definitions for what the program mentions but lacks
executable  the symbols and machine code of the result
libraries   the CUDA libraries that fragprobe lacks
program     the entry point: `build` gives a `Program`
"""
