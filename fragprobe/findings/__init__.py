"""Turn what the machine observed into findings: their kind, their words, their sites and their rank.

judge           the entry point
names           how threads, warps, lines and variables are spoken of; `demangle` for C++ names
faults          the rules that a single operation can break
tensor_cores    those of the tensor cores, and `bulk` those of bulk copies
stalls          deadlocks, and kernels that do not end
races           each cause of a race once; `race_reasons` says what is missing
undefined       values that were never written
banks           bank conflicts; `bank_use` is a row of their table
source_paths    which files are the user's
"""
