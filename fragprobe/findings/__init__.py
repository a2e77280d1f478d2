"""Turn what the machine observed into findings: their kind, their words, their sites and their rank.

judge           the entry point
names           how threads, warps, lines and variables are spoken of
demangle        C++ names as the user wrote them; `demangler` calls the C++ library for that
faults          the rules that a single operation can break
tensor_cores    those of the tensor cores, and `bulk` those of bulk copies
stalls          deadlocks, and kernels that do not end
races           each cause of a race once; `race_reasons` says what is missing
undefined       values that were never written
banks           bank conflicts; `bank_use` is a row of their table
kinds           the names of all kinds; `acceptance` picks out the findings that the user lives with
apart           keeps those from standing for others that have the same cause
reach           the lines and loops that a run did not reach, which `marks` works out
source_paths    which files are the user's
"""
