"""The structs that the core and Python share.

program   what Python hands to the core for a launch
state     workers, and their clusters, blocks and warps
checks    the shadow that finds races, and the patterns of accesses
footprints   what launches, copies and the host have done to global memory
reports   why the core returns to Python, and what it brings
matrix    the plan of a multiply, and tensor memory
bulk      a bulk copy, and the box of a tensor map
log       the entries of a launch's log
marks     which way the branches have gone
"""
