"""The operations of the IR, each with its effects, and the attributes that one can have.

A register is a *word* of 32 bits in each lane. A wider value takes several words, lowest first. A narrower
one is extended with zeros, and a predicate is 0 or all ones. Building the core imports this, so it needs no
other package.
"""

from enum import IntEnum, IntFlag


class Effect(IntFlag):
    NONE = 0
    READS = 1
    WRITES = 2
    """Memory that other threads can see, or anything else that they can."""
    WAITS = 4
    """For other threads. Lanes whose guard is false then go on alone."""
    JUMPS = 8


class Spread(IntEnum):
    """How undefined bits pass from the sources of an arithmetic operation to its results."""

    WHOLE = 0
    """Any one spoils all."""
    HALVES = 1
    """Any one spoils its half of the word."""
    UPWARDS = 2
    """One spoils its own place, and those above to which a carry may go."""
    PRODUCT = 3
    """The same for a product and a sum. A factor that is a defined zero hides the other."""
    EQUALITY = 4
    """All, unless some defined bits differ."""
    ORDER = 5
    """All, unless the defined bits decide which source is less."""
    PACKS = 6
    """The first source spoils the lower half, and the second the upper."""
    EXTREME = 7
    """Those of one source if the defined bits decide that it is chosen, and else all."""
    LEADING = 8
    """All, unless a defined one comes before the first."""
    AND = 9
    OR = 10
    XOR = 11
    TRUTH_TABLE = 12
    SELECT = 13
    MOVES_ONE = 14
    MOVES_TWO = 15
    """They move like the bits of the first source, or the first two. The others say where to."""


class Opcode(IntEnum):
    effect: Effect
    spread: Spread
    words: int
    """Of its result, unless it says so itself."""

    def __new__(
        cls, number: int, effect: Effect = Effect.NONE, spread: Spread = Spread.WHOLE, words: int = 1
    ) -> "Opcode":
        code = int.__new__(cls, number)
        code._value_, code.effect, code.spread, code.words = number, effect, spread, words
        return code


_SYNCS = Effect.WRITES | Effect.WAITS


class Code(Opcode):
    """All but arithmetic. An address is two words, to which the operation's `number` is added."""

    JUMP = 0, Effect.JUMPS
    """To its one target."""
    JUMP_TABLE = 1, Effect.JUMPS
    """To the target that its source counts to."""
    CALL = 2, Effect.JUMPS | Effect.WRITES
    """The function's address, then the local address of each of its `number` results and `mode` parameters.

    Then perhaps, for each of those, the passed bounds of the pointer that it holds.
    """
    RETURN = 3, Effect.JUMPS | Effect.WRITES
    EXIT = 4, Effect.JUMPS | Effect.WRITES
    REQUIRE = 5
    """A predicate, then words for the report. Lanes in which it is false break the `Rule` in `number`.
    `mode` says whether the kernel goes on.
    """
    HOST = 6, _SYNCS
    """Python carries it out. Its `detail` says what it is."""
    GROW_STACK = 7
    """Moves the end of the stack to its source."""
    CLOCK = 8, Effect.NONE, Spread.WHOLE, 2
    """Advances the clock by its source, and reads it."""
    LOG = 9
    """Writes its sources to the launch's log. No instruction is lowered to it: an `Instrument` adds it."""

    LOAD = 10, Effect.READS
    """An address, and perhaps how many bytes to read. Each result gets `width` bytes."""
    STORE = 11, Effect.WRITES
    """An address, then words of `width` bytes each."""
    ATOMIC = 12, Effect.READS | Effect.WRITES
    """As a store, with an `Update` as `mode` and a `Number` as `type`. A swap has its comparand first."""
    FENCE = 13
    """`mode` says whether it is only for the initialisation of mbarriers."""
    PROXY_FENCE = 14
    GRID_DEPENDENCY = 19
    """`mode` says whether it waits for the previous launch, or lets the next one start."""

    TOGETHER = 20, Effect.WAITS
    """Waits for a `Team`."""
    ACTIVE_LANES = 21
    COLLECTIVE = 22, Effect.WAITS
    """A mask of members, then the inputs of the `Collective` in `mode`. It gives a value and a predicate."""
    BARRIER = 23, _SYNCS
    """Its number, its count of threads or 0 for all, and a vote. It gives the yes votes and the voters."""
    CLUSTER_ARRIVE = 24, Effect.WRITES
    CLUSTER_WAIT = 25, _SYNCS
    MBARRIER_INIT = 26, Effect.WRITES
    """An address and a count. A count of 0 makes it invalid."""
    MBARRIER_UPDATE = 27, Effect.WRITES, Spread.WHOLE, 2
    """An address, arrivals, bytes to expect and bytes that came. It gives the phase and the pending count."""
    MBARRIER_TEST = 28, _SYNCS
    """An address and a phase. It gives whether that phase is over."""
    COMMIT = 29
    """Closes a group of the engine's operations."""
    AWAIT = 30
    """All but the latest `number` groups of the engine's operations. With a `mode`, only for their reads."""
    CHECK_BOUNDS = 31
    """The address of an access whose code is in `mode`, and passed bounds unless it has `bounds`."""

    # Bulk copies have the numbers from 32 to 47. Their `mode` is an `Update`, and `number` a `Route`.
    # A *destination* is an address and an mbarrier, of one word each, and the mask of a multicast.
    BULK_LOAD = 32, Effect.READS | Effect.WRITES
    """A destination, an address, a size, and the bytes to leave out at each end, which still count."""
    BULK_STORE = 33, Effect.READS | Effect.WRITES
    """A word of shared address, a global address, a size, and a bit for each byte of a piece to copy."""
    BOX_LOAD = 34, Effect.READS | Effect.WRITES
    """A destination, the address of a tensor map, and the coordinates."""
    BOX_STORE = 35, Effect.READS | Effect.WRITES
    """The same, with a word of shared address for the destination."""
    BOX_PREFETCH = 36, Effect.READS
    """The same, with neither."""
    SEND = 37, Effect.WRITES
    """A destination, then words of `width` bytes each."""
    CLEAR = 38, Effect.WRITES
    """A word of shared address, and a size in two words."""
    CANCEL = 39, Effect.WRITES
    """It gives the first block of a cluster that will now never start, and whether there is one."""
    ASSUME_DEFINED = 40
    """It gives its sources, with no undefined bits."""

    # The tensor cores have the numbers from 48 to 63.
    REARRANGE = 48
    """Moves bits between lanes and words by a `Rearrangement`. `number` has the lanes that it reads."""
    MULTIPLY = 49, Effect.WAITS
    """Of a warp. The first `size` sources select a `Product` from its `Multiply`, which names the others."""
    WARPGROUP_MULTIPLY = 50, Effect.READS | Effect.WAITS
    """The same, and the last source says whether it adds C."""
    UNIFORM = 51
    """All lanes must have the same sources. `number` says what they are, as a `Uniform`."""
    CHECK_ADDRESS = 52
    """As a load that reads nothing."""
    WATCH_REGISTERS = 53
    """An instruction reads the first `number` sources, and writes the others. `mode` says if it is a move."""
    TENSOR_LOAD = 54, Effect.READS
    TENSOR_STORE = 55, Effect.WRITES
    """An address in tensor memory, and then the words of a store. Both have a `Transfer`."""
    TENSOR_MULTIPLY = 56, Effect.READS | Effect.WRITES
    """After the selecting sources, D's address and whether it adds C. The last `type` disable lanes."""
    TENSOR_FILL = 57, Effect.READS | Effect.WRITES
    """The same, for a `Copy`. From TENSOR_MULTIPLY on, `mode` says whether a pair of blocks is meant."""
    TENSOR_ALLOCATE = 58, _SYNCS
    """A number of columns. It gives their address."""
    TENSOR_FREE = 59, _SYNCS
    """A number of columns, and their address."""
    TENSOR_RELINQUISH = 60, Effect.WRITES
    SET_REGISTERS = 61, _SYNCS
    """Each thread is to have `number` registers. `mode` says whether that is meant to be more."""
    FENCE_REGISTERS = 62
    """A wgmma may use what has been written to them so far."""


FIRST_BULK, FIRST_MATRIX, FIRST_ARITHMETIC = 32, 48, 64


class Space(IntEnum):
    GENERIC = 0
    GLOBAL = 1
    CONSTANT = 2
    PARAMETER = 3
    LOCAL = 4
    SHARED = 5
    """The block's own."""
    CLUSTER = 6
    """The shared memory of any block in the cluster."""
    TENSOR = 7


class Order(IntEnum):
    """An access with any but the first is *strong*."""

    WEAK = 0
    VOLATILE = 1
    RELAXED = 2
    ACQUIRE = 3
    RELEASE = 4
    ACQUIRE_RELEASE = 5
    SEQUENTIAL = 6


class Scope(IntEnum):
    BLOCK = 0
    CLUSTER = 1
    DEVICE = 2
    SYSTEM = 3


class Proxy(IntEnum):
    GENERIC = 0
    ASYNC = 1
    TENSOR_MAP = 2
    ALIAS = 3
    FABRIC = 4


class Engine(IntEnum):
    """What carries out an operation, which may then still be under way when the thread goes on."""

    THREAD = 0
    CP_ASYNC = 1
    TMA = 2
    ST_ASYNC = 3
    LAUNCH_CONTROL = 4
    WGMMA = 5
    TCGEN05 = 6
    TCGEN05_LOAD = 7
    TCGEN05_STORE = 8
    TMA_WRITE = 9
    """No operation names it: it stands for the writes of TMA stores, which finish after their reads."""


ENGINE_COUNT = len(Engine)


class Watch(IntFlag):
    """What the checks need to know of an operation."""

    LANES = 1
    """Another lane of the warp may use the same shared memory before they next sync."""
    FLAG = 2
    """A volatile access to shared memory that may poll a flag, or set one."""
    TOGETHER = 4
    """It is part of an instruction that the warp executes as one."""
    READ_ONLY = 8
    """A load through the cache that no write of the same launch updates."""
    PART_OF_WORD = 16
    """It stands for an atomic on fewer bytes, so its word may reach beyond the end of an allocation."""


class Use(IntFlag):
    """How memory is accessed. An access whose scope leaves out some threads counts as plain."""

    READ = 1
    WRITE = 2
    STRONG_READ = 4
    STRONG_WRITE = 8


class Root(IntEnum):
    """What a global address may be computed from."""

    ANYTHING = 0
    PARAMETER = 1
    """The pointer at that byte of the kernel's parameters."""
    CONSTANT = 2
    """With that upper word."""


class Banks(IntEnum):
    """How the lanes of an access to shared memory share its banks."""

    UNCOUNTED = 0
    LOAD = 1
    STORE = 2
    ATOMIC = 3


class Update(IntEnum):
    ADD = 0
    MIN = 1
    MAX = 2
    AND = 3
    OR = 4
    XOR = 5
    EXCHANGE = 6
    INCREMENT = 7
    DECREMENT = 8
    SWAP = 9


class Number(IntEnum):
    """How an update reads the `width` bytes of each element."""

    UNSIGNED = 0
    SIGNED = 1
    F16 = 2
    BF16 = 3
    F32 = 4
    F32_FLUSHED = 5
    F32_FLUSHED_IF_GLOBAL = 6
    F64 = 7


class Route(IntFlag):
    """How a bulk copy gets to a block's shared memory."""

    MULTICAST = 1
    PAIRED = 2
    """Its mbarrier may be in the other block of a pair. Blocks 2n and 2n + 1 make one."""
    FROM_SHARED = 4


class Team(IntEnum):
    WARP = 0
    LIVING_LANES = 1


class Collective(IntEnum):
    SYNC = 0
    SHUFFLE_UP = 1
    SHUFFLE_DOWN = 2
    SHUFFLE_BUTTERFLY = 3
    SHUFFLE_INDEX = 4
    BALLOT = 5
    """Its predicate says whether all members voted yes."""
    MATCH = 6
    """Of two words. It gives the members with an equal value, and whether that is all."""
    ELECT = 7
    REDUCE = 8
    """With an `Update` as `number`, and a `Number` as `type`."""


class Barrier(IntFlag):
    WAITS = 1
    ALIGNED = 2


class Preset(IntEnum):
    """What a register holds when its function starts. Each has a value as well."""

    CONSTANT = 0
    PARAMETER = 1
    """The word at that byte of the kernel's parameters."""
    LAUNCH = 2
    """The word with that `Setting`."""
    SHARED = 3
    """That address, in the block's own shared memory."""
    THREAD = 4
    BLOCK = 5
    """The index along that axis."""
    RANK = 6
    BLOCK_NUMBER = 7
    LANE = 8
    WARP = 9


class Setting(IntEnum):
    """Where each word of a launch's settings is. Sizes take three places, and the environment 32."""

    BLOCK_SIZE = 0
    GRID_SIZE = 3
    CLUSTER_SIZE = 6
    BLOCKS_IN_CLUSTER = 9
    HAS_CLUSTERS = 10
    DYNAMIC_SHARED = 11
    MULTIPROCESSORS = 12
    LAUNCH_NUMBER = 13
    ENVIRONMENT = 14


class Fixed(IntEnum):
    """The registers with which every function starts."""

    ZERO = 0
    RETURN_TO = 1
    CALLER_SITES = 2
    FRAME = 3
    """The local address of its variables."""
    STACK = 4
    """Where they end."""
    ARGUMENTS = 5


WARP = 32
ALL = 0xFFFF_FFFF
"""Every lane of a warp, or every bit of a word."""

# The upper word of a generic address says which space it is in. All others are global.
SHARED_WINDOW, LOCAL_WINDOW, PARAMETER_WINDOW = 0x1F00, 0x1E00, 0x1D00
RANK_SHIFT = 24
"""From this bit on, a shared address holds the rank of a block in its cluster, as on the hardware."""
SPACE_SHIFT = 24
"""*Passed bounds* are a variable's address, with its space from this bit on, and its size. Or two zeros."""
TENSOR_LANES, TENSOR_COLUMNS = 128, 512
"""A block's tensor memory has a word for each pair of these."""
PIECE = 16
"""Bulk copies move this many bytes at a time."""
WHOLE_PIECE = (1 << PIECE) - 1
CLEARED_UNIT = 8
MOST_TRIAL_WORDS = 32
"""The registers that a `Trial` may change."""
MAX_CALL_DEPTH = 1024
MAX_STACK_BYTES = 512 * 1024
"""A thread's local memory, which is the same on every architecture."""
