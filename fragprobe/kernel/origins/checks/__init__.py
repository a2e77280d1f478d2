"""The rules that labels obey in a right kernel. Each check yields the causes that it finds.

factors        a multiply's rows, columns and k fit together
accumulators   a multiply adds to the element that it computes
rows           a row's maximum or sum stays with its row
coverage       and covers it
stores         each result goes to its own address
sums           each k is summed once
inputs         an output comes from the elements that its expected value depends on
adjustments    a bias or a scale has the index of what it adjusts
"""
