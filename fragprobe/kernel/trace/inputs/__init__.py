"""The sets of inputs on which a kernel is tried.

given     reads the contents that the user gives
survey    watches one evaluation of --expect
uses      recognises offsets, masks and the like in --expect
domains   finds the values that --expect can take in each tensor
values    draws one tensor's contents
scales    judges whether they are too large or too small
corners   reaches the cases of --expect that the usual sets miss
sets      chooses each set
"""
