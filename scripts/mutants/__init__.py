"""The parts of the mutation study, which docs/mutants.md describes.

kernels      the example kernels, and how to trace and run each
statements   their source, as a tree of statements
mutations    every small change that can be made to it
feeds        which lines a report of each change may name
judges       fragprobe trace, the program's own check, and compute-sanitizer
tables       the figures
numeric      a second study, of wrong numbers
"""
