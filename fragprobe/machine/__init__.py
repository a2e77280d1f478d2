"""Run the operations of the IR, with the shadow state of the checks.

    device         the entry point: load a module, and launch a kernel
    launch         what a launch consists of, and `observations` what came of it
    memory         global memory; `shadows` knows what has been written, and `rows` is how the host copies it
    encoding       a program as the core reads it
    team           the workers of one launch, each on one of the `threads` of the host
    worker         runs the core, and serves what it asks for; a `scene` is its state at such a moment
    questions      what the core asks once; `host` has the operations that it leaves to Python, as `printf`
    reading        copies the core's reports into observations, and `stalls` what its threads wait for
    banks          sums up conflicts; `garbage` judges the undefined bits that stores only copied
    tensor_maps    answers the question of what box a tensor map describes
    tensor_cores   answers those about multiplies and descriptors, with `plans` and `rounding_rules`
    log            what a launch can be asked to write down as it runs
    core/          the compiled part, which `build` compiles with `compiler` in `variants`, for `loader`
    c, records/    the types and the structs that both sides share

Nothing here puts a fault into words. `findings` does.
"""
