"""The study of wrong numbers, which docs/mutants.md describes.

entries      the right kernels, with their tensors, calls and formulas
rules        every numeric change that can be made to a line
variants     a choice of those changes, and the source files that hold them
reference    the card's inputs, and what f64 makes of them
card         running the variants on a GPU
verdicts     the card's tolerances, and the file of its verdicts
tracing      running the variants under fragprobe trace
figures      how the two judges compare
study        the two halves, which run apart

Nothing here imports fragprobe, so the card's test shares no code with what it judges.
"""
