"""The instructions of the tensor cores up to Hopper. `ir/matrices.py` describes what they lower to.

forms       which instruction of the catalogue an opcode spells
fragments   from a layout to the places of its elements
operands    what several of the instructions take alike
moves       ldmatrix, stmatrix and movmatrix
mma, wmma, wgmma
"""
