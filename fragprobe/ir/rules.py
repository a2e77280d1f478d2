"""The rules that a running kernel can break. `findings` puts each into words.

A broken rule comes with some values, which its comment names.
"""

from enum import IntEnum


class Rule(IntEnum):
    """Each family of instructions has a subclass, with numbers of its own."""


class Basic(Rule):
    # An access: its space, its `Touch`, its size and its address.
    STRAY = 1
    """Then the bytes of the thread's stack."""
    MISALIGNED = 2
    """Then the alignment."""
    NOT_SHARED = 3
    BLOCK_HAS_EXITED = 4
    READ_ONLY = 5
    LONG_COPY = 6
    """The bytes asked for, and those of the copy."""
    BLOCK_MAY_HAVE_EXITED = 7
    """Its rank."""
    LEAVES_VARIABLE = 8
    """Only its `Touch`, its offset in the variable and its size, and the variable's `Bounds`."""

    TRAP = 10
    ASSERTION = 11
    """Its text."""
    BAD_FREE = 12
    """The address."""
    BAD_JUMP = 13
    """The entry, and the length of the table."""
    NO_FUNCTION = 14
    """The address."""
    WRONG_SIGNATURE = 15
    """The function's name, the call's arguments and results, and the function's."""
    DEEP_RECURSION = 16
    """The depth, and the bytes of stack."""
    LARGE_ALLOCA = 17
    """The bytes, in two words."""
    BAD_STACK_POINTER = 18
    DIVISION_BY_ZERO = 19

    BARRIER_NUMBER = 30
    BARRIER_COUNT = 31
    """The number, or the count."""
    TORN_BARRIER = 32
    BARRIERS_OUT_OF_STEP = 33
    """The sites of the barrier that was skipped, and of the later one."""
    NOT_A_MEMBER = 34
    """The mask."""
    SECOND_CLUSTER_ARRIVAL = 35
    MBARRIER_COUNT = 36
    """The count."""
    MBARRIER_NOT_INITIALISED = 37
    TOO_MANY_ARRIVALS = 38
    """Both: the block's rank, and the mbarrier's address."""
    TOO_MANY_MBARRIERS = 39

    # These do not stop the kernel.
    TOO_MANY_FLAGS = 42
    """To follow their order exactly. The clusters that had finished by then."""
    RACE = 50
    NO_PROXY_FENCE = 51
    """After a plain write, and before an asynchronous read."""
    CROSSED_PROXIES = 45
    """Any other two accesses with no proxy fence between them."""
    STALE_LOAD = 43
    READ_ONLY_LOAD = 44
    """Both: an ld.global.nc after a write. The first follows a read of the value that was overwritten."""
    LANES_IN_STEP = 46
    LOST_UPDATE = 47
    CLASHING_LANES = 48
    RELAXED_FLAG = 49
    """All nine: the earlier access's stamp and agent, the space, rank and offset, and who writes."""
    UNDEFINED_ADDRESS = 52
    UNDEFINED_BRANCH = 53
    UNDEFINED_SYNC = 58
    UNDEFINED_ARGUMENT = 59
    """All four: the origin."""
    UNDEFINED_STORE = 54
    """Then the allocation's number, the bytes' start, end and spacing, and if a word is all garbage."""


RACE_RULES = frozenset(each for each in Basic if Basic.STALE_LOAD <= each <= Basic.NO_PROXY_FENCE)


class Tensor(Rule):
    """Those of the tensor cores. A mask of allocated columns has a bit for each 32."""

    NOT_UNIFORM = 100
    """A `Uniform`, the thread's value, the first thread's, the team's size, and how many threads differ."""
    MATRIX_ADDRESS = 101
    """The space, the `Touch`, the address's two words, and its alignment, or 0 if it must be shared."""
    STRIDE = 102
    """The stride, the `Touch`, whether the lines are rows, their alignment, and that in elements."""
    SELECTOR = 103
    """The selector, and all that the instruction takes."""
    STRAY_DESCRIPTOR = 104
    """The operand's name, the descriptor, the offset to blame if any, and the first and the last address."""
    ILLEGAL_DESCRIPTOR = 105
    """What was given, and the `BadInput` that decoding it raised."""

    NO_PAIR = 110
    """The size of the cluster."""
    MULTICAST_MASK = 111
    """The mask, and the size of the cluster."""
    OTHER_QUARTER = 112
    LANE_MISALIGNED = 113
    """Both: the number of lanes, and the first."""
    ILLEGAL_LANE = 114
    """The operand's name, its address, and the legal lanes."""
    LANE_UNLIKE_D = 115
    """The same, with D's lane at the end."""
    STRAY_COLUMNS = 116
    """The first, the last, the `Touch`, the operand's role, the block, and what it has allocated."""
    LANE_WITHOUT_QUARTER = 117
    """The lane, and the first of the warp's own."""

    COLUMN_COUNT = 120
    """The count."""
    RELINQUISHED = 121
    PAIR_DISAGREES = 122
    """The two counts."""
    NOT_ALLOCATED = 123
    """The count, the address, and what is allocated."""
    FREED_TWICE = 124
    """The count, and the address."""
    LEAK = 125
    """What is allocated."""
    OFFSET_AS_ADDRESS = 126
    """The offset."""
    LANE_OF_PAIR = 127
    """The lane."""
    GROWING_ALLOCATION = 128
    """The count, and the one before."""
    HOLDS_AND_WAITS = 129
    """The count, the columns that the warp holds, and how many blocks could hold as many."""

    REGISTERS_WRONG_WAY = 130
    """The count that is asked for, and the present one."""
    REGISTERS_OF_PART = 131
    """A warp that does not follow."""
    NO_WGMMA_FENCE = 132
    """Whether the warp has executed any."""
    NO_WGMMA_WAIT = 133
    """The site of the wgmma, and the `Touch`."""


class Uniform(IntEnum):
    """An operand that all threads of a warp or a warpgroup must agree on."""

    ADDRESS = 0
    STRIDE = 1
    A_DESCRIPTOR = 2
    B_DESCRIPTOR = 3
    SCALE_D = 4
    TENSOR_ADDRESS = 5
    COLUMN_COUNT = 6


class Bulk(Rule):
    BAD_ADDRESS = 60
    """A basic rule of an access, its space, its `Touch`, its address in two words, and the alignment."""
    PARTIAL_PIECE = 61
    HUGE_COPY = 62
    WIDE_MARGIN = 63
    PARTIAL_CLEARING = 64
    """All four: the bytes, which the last has in two words."""
    WIDE_MULTICAST = 65
    """The mask."""
    FAR_MBARRIER = 66
    """The ranks of the data and of the mbarrier, and whether they may be a pair."""
    ILLEGAL_MAP = 67
    """The rule of tensor maps that it breaks."""
    MISPLACED_MAP = 68
    """Its space."""
    HUGE_BOX = 69
    """Its bytes."""
    MISALIGNED_CORNER = 70
    """The coordinate, what it must be a multiple of, and the number of the element's type."""
    NEGATIVE_CORNER = 71
    """How many coordinates there are, and each."""
    STRAY_BOX = 72
    """As any access, and then the map's address."""
    OUTLIVES_OWN_BLOCK = 78
    OUTLIVES_OTHER_BLOCK = 79
    """Both: the block."""


LATER_WRITES, EARLIER_WRITES = 1, 2


class Touch(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2
