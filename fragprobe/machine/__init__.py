"""Run the operations of the IR, with the shadow state of the checks.

    device         the entry point: load a module, and launch a kernel
    launch         what a launch consists of, and `observations` what came of it
    memory         global memory; `shadows` knows what has been written
    encoding       a program as the core reads it
    team           the workers of one launch, each on one of the `threads` of the host
    worker         runs the core, and serves what it asks for
    questions      what the core asks once; `host` has the operations that it leaves to Python
    reading        copies the core's reports and its state into observations; `banks` sums up conflicts
    tensor_maps    answers the question of what box a tensor map describes
    tensor_cores   answers those about multiplies and descriptors, with `plans` and `rounding_rules`
    log            what a launch can be asked to write down as it runs
    core/          the compiled part, which `build` compiles with `compiler` in `variants`, for `loader`
    c, records/    the types and the structs that both sides share

Nothing here puts a fault into words. `findings` does.
"""
