"""A small set of typed operations, and the lowering of each PTX instruction to them.

    codes, arithmetic   the operations, each with its effects
    rules               what a running kernel can do wrong
    operation           one operation, and a lowered function
    instruction         takes a PTX instruction apart
    symbols             what the names in a function stand for, with the `special_registers`
    builder             what a lowering emits operations with
    opcodes, lower/     the lowerings, one module for each kind of instruction
    matrices            where the tensor cores find each element; `shared_operand` for those in shared memory
    textures            what the handle of a texture or a surface points to
    lowering            lowers a function, and `busy` watches the registers of its wgmmas
    used_loads          counts a store of what tcgen05.ld has brought as the wait for it
    merges              gives `old ^ ((old ^ new) & mask)` exact undefined bits
    bounds              keeps each access within its variable, which `provenance` finds
    trials              picks the arithmetic that shows what a branch's other side would compute
    stack_writes        finds the stores and calls that change only a function's own variables
    verify              reads all of a module, for PTX that ptxas has not checked
    flow, program       put a kernel's operations in order, and give them registers
    loops               finds a kernel's outer loops, and tells the persistent ones

Nothing that comes after this package reads an opcode's name, except to quote it.
"""
