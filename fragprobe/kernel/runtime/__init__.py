"""Answer a program's calls of CUDA's runtime, driver and libraries. The program's side is in cuda/runtime.

    serve        the entry point: answer a process until it ends
    process      the process, the memory that it shares with us, and how it ended
    channel      the messages, and the program's own memory
    calls        the table of calls, and their errors
    context      the state that the calls share; `contexts` has the driver's contexts
    host_code    the files that the process has loaded, and the lines of its stacks
    modules      its kernels and variables
    chips        each architecture's limits; `capacity` has the size of its memory
    transfers    carry out copies and fills; `boxes` says where their bytes lie
    captures     run work at once, or put it in a graph
    order        races between launches, copies and the host
    libraries    cuBLAS, cuBLASLt and cuRAND
    tensors      torch's tensors and operations; `operand_checks` has what they share with the libraries
    textures     CUDA arrays, textures and surfaces
    python       what the hooks in a Python process ask, and where each of its tests ends
    failures     the calls that failed; `unnoticed` reports them, and asks `liveness` about dropped results
    unlinked     a use of what the program never defined; `initializers` says when that can be skipped
    relay        the program's output under GitHub Actions
    the others   the calls, by subject

To add a call, write a function with `@answers("itsName")`, as `calls` describes. Only one that takes a struct
by value also needs a few lines in cuda/runtime/structs.cpp.
"""
