"""NVIDIA's libraries that programs use as references, computed on the host with numpy.

operands     arrays in device memory, and their element types
tasks        run one computation on a stream, under the checks of bounds, order and unwritten memory
blas         cuBLAS's handles and its routines for vectors; `gemm` has those for matrices
descriptors  cuBLASLt's descriptors; `matmul` has its one routine
rand         cuRAND's generators
"""
