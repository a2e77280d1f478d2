"""Read compiled code. It needs no numpy.

elf        the sections of a cubin or of a host's program
fatbins    choose the code that an architecture would run, and find its PTX
resources  what each kernel of a cubin needs
"""
