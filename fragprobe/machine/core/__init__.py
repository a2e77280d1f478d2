"""The compiled core. Python never runs these modules: `machine/build.py` joins them for Cython.

They are written in the types of `machine/c.py`, hold no Python object, and put nothing into words.

    native       what C provides
    reports      leave the core with a fault or a question, and keep notes
    lanes        masks of lanes, and the groups of a warp
    undefined    the undefined bits of registers
    arithmetic   compute in each lane, with `integers`, `longs`, `floats`, `doubles` and `conversions`
    halves       f16 and bf16
    spreading    which bits of a result are undefined, with `terms` and `ranges` for what bits miss
    detours      branches on garbage that only compute, with `trials` for the side that does not run
    clocks       the order of events, with `trees` for other clusters and `views` for single lanes
    flags        fences, and what strong accesses order; `commits` are the waits for asynchronous operations
    pages        with `races`, find the accesses of a cluster's agents that nothing orders in its own memories
    lines        with `history`, the same lane by lane, for `global_races` and `lane_races`
    trail        keep the latest loads and jumps, which show whether a load with a race was used
    visits       notice a block that may exit while another still uses its memory
    memory       find and check an address; `addresses` does so for a warp, and `banks` keeps its pattern
    bounds       keep an access within its own variable
    look_ups     loads whose address is undefined
    footprints   the bytes of global memory that a launch touches, and `clashes` its races with others
    loads, stores, atomics
    collectives, barriers, mbarriers    how threads wait for each other
    bulk         copies: `runs` moves their bytes, `boxes` walks a tensor, and `deliveries` counts them
    matrix       the tensor cores: `staging` gathers operands, for `multiply` with its `tiles` and `sums`
    zeros        which garbage in a product meets only zeros
    warpgroups   wgmma; `tensor_memory` and `allocation` are tcgen05
    exits        notice a block that exits while a copy still uses its memory
    register_pool    setmaxnreg
    residency    the room and the tensor memory that resident blocks share
    calls        functions and their stacks
    log          write down what a launch's log asks for
    execute      run one group of lanes
    clusters     set up the state of a cluster
    scheduler    choose what runs next, and notice when nothing can
    entries      what Python calls

A function whose name has no underscore in front must be the only one of that name in the package.
"""
