"""Answer a running program's calls of the CUDA runtime. The program's side is in cuda/runtime.

    serve        the entry point: start a program, and answer it until it ends
    process      the program's process, and how it ended
    channel      the messages, and the program's own memory
    calls        the table of calls, and their errors
    context      the state that the calls share
    chips        each architecture's limits
    boxes        where the bytes of a copy or a fill lie
    order        races between launches, copies and the host
    failures     the calls that failed; `unnoticed` reports them, and asks `liveness` about dropped results
    unlinked     a use of what the program never defined; `initializers` says when that can be skipped
    relay        the program's output under GitHub Actions
    the others   the calls, by subject

To add a call, forward it in cuda/runtime, and write a function here with `@answers("itsName")`.
"""
