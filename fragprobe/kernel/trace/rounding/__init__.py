"""How far each element of an output may be from what is expected of it.

dataflow     where values go in the kernels' PTX
splits       whether they split their factors, to be more exact than the tensor cores
arithmetic   the types in which the kernels compute, and which of them an output is entitled to
noise        evaluates --expect with errors of that size
ties         finds the elements that depend on a choice between equal values
comparison   judges each element by how far those errors move it
bias         judges the scale of all elements together

None of this watches a kernel run. It needs only the PTX and the outputs.
"""
