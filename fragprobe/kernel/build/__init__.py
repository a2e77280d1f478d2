"""Build the user's sources with nvcc, against the stand-in runtime of cuda/runtime. It needs no numpy.

options     what the user asked for, checked and turned into nvcc's flags
toolkit     where the headers and libraries are
stand_in    the library that takes the place of CUDA's
compiler    one source to a `Unit`, through the cache
link        the units to an executable
stubs       definitions for what the program mentions but lacks
executable  the symbols and machine code of the result
libraries   the names of CUDA's libraries
program     the entry point: `build` gives a `Program`
wrappers    what takes the place of ptxas and the linker in a build of the user's own
"""
