"""The error codes. The driver has the runtime's numbers for the errors that both know."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALISED = 3
    INVALID_CONFIGURATION = 9
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_DIRECTION = 21
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    DEVICES_UNAVAILABLE = 46
    MISSING_CONFIGURATION = 52
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_KERNEL_IMAGE = 209
    UNSUPPORTED_LIMIT = 215
    INVALID_PTX = 218
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_FOUND = 500
    ILLEGAL_ADDRESS = 700
    OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    CONTEXT_DESTROYED = 709
    ASSERT = 710
    ALREADY_REGISTERED = 712
    NOT_REGISTERED = 713
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILURE = 719
    COOPERATIVE_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_INVALIDATED = 901
    CAPTURE_MERGE = 902
    CAPTURE_UNMATCHED = 903
    CAPTURE_UNJOINED = 904
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    CAPTURE_WRONG_THREAD = 908
    GRAPH_UPDATE_FAILURE = 910
    INVALID_CLUSTER_SIZE = 912


class Blas(IntEnum):
    """As cublasStatus_t, by the same names."""

    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 3
    INVALID_VALUE = 7
    ARCH_MISMATCH = 8
    MAPPING_ERROR = 11
    EXECUTION_FAILED = 13
    INTERNAL_ERROR = 14
    NOT_SUPPORTED = 15
    LICENSE_ERROR = 16


class Rand(IntEnum):
    """As curandStatus_t, by the same names."""

    NOT_INITIALIZED = 101
    TYPE_ERROR = 103
    OUT_OF_RANGE = 104
    LENGTH_NOT_MULTIPLE = 105
    LAUNCH_FAILURE = 201


AnyStatus = Status | Blas | Rand


DESCRIPTIONS: dict[int, str] = {
    Status.SUCCESS: "no error",
    Status.INVALID_VALUE: "invalid argument",
    Status.OUT_OF_MEMORY: "out of memory",
    Status.NOT_INITIALISED: "initialization error",
    4: "driver shutting down",
    Status.INVALID_CONFIGURATION: "invalid configuration argument",
    Status.INVALID_PITCH: "invalid pitch argument",
    Status.INVALID_SYMBOL: "invalid device symbol",
    17: "invalid device pointer",
    Status.INVALID_DIRECTION: "invalid copy direction for memcpy",
    Status.INVALID_CHANNEL_DESCRIPTOR: "invalid channel descriptor",
    Status.INVALID_FILTER_SETTING: "linear filtering not supported for non-float type",
    Status.INVALID_NORM_SETTING: "read as normalized float not supported for data type",
    Status.DEVICES_UNAVAILABLE: "CUDA-capable device(s) is/are busy or unavailable",
    Status.MISSING_CONFIGURATION: "__global__ function call is not configured",
    Status.INVALID_DEVICE_FUNCTION: "invalid device function",
    100: "no CUDA-capable device is detected",
    Status.INVALID_DEVICE: "invalid device ordinal",
    Status.INVALID_IMAGE: "device kernel image is invalid",
    Status.INVALID_CONTEXT: "invalid device context",
    Status.INVALID_PTX: "a PTX JIT compilation failed",
    Status.FILE_NOT_FOUND: "file not found",
    Status.ILLEGAL_STATE: "the operation cannot be performed in the present state",
    Status.NOT_FOUND: "named symbol not found",
    Status.NO_KERNEL_IMAGE: "no kernel image is available for execution on the device",
    Status.UNSUPPORTED_LIMIT: "limit is not supported on this architecture",
    Status.INVALID_HANDLE: "invalid resource handle",
    600: "device not ready",
    Status.ILLEGAL_ADDRESS: "an illegal memory access was encountered",
    Status.OUT_OF_RESOURCES: "too many resources requested for launch",
    Status.LAUNCH_TIMEOUT: "the launch timed out and was terminated",
    Status.ASSERT: "device-side assert triggered",
    Status.ALREADY_REGISTERED: "part or all of the requested memory range is already mapped",
    Status.NOT_REGISTERED: "pointer does not correspond to a registered memory region",
    715: "an illegal instruction was encountered",
    Status.MISALIGNED_ADDRESS: "misaligned address",
    Status.LAUNCH_FAILURE: "unspecified launch failure",
    Status.COOPERATIVE_TOO_LARGE: "too many blocks in cooperative launch",
    Status.NOT_SUPPORTED: "operation not supported",
    Status.INVALID_CLUSTER_SIZE: "a kernel launch error has occurred due to cluster misconfiguration",
    Status.CAPTURE_UNSUPPORTED: "operation not permitted when stream is capturing",
    Status.CAPTURE_INVALIDATED: "operation failed due to a previous error during capture",
    Status.CAPTURE_UNJOINED: "capturing stream has unjoined work",
    Status.CAPTURE_IMPLICIT: "operation would make the legacy stream depend on a capturing blocking stream",
    Status.CAPTURE_MERGE: "operation would result in a merge of separate capture sequences",
    Status.CAPTURE_UNMATCHED: "capture was not ended in the same stream as it began",
    Status.CAPTURE_ISOLATION: "dependency created on uncaptured work in another stream",
    Status.CAPTURED_EVENT: "operation not permitted on an event last recorded in a capturing stream",
    Status.CAPTURE_WRONG_THREAD: "attempt to terminate a thread-local capture sequence from another thread",
    Status.GRAPH_UPDATE_FAILURE: "the graph update was not performed because it included changes which "
    "violated constraints specific to instantiated graph update",
    999: "unknown error",
}
"""What cudaGetErrorString gives, for our errors and for those that programs often raise themselves."""


def of_the_driver(status: Status) -> Status:
    """It has fewer codes."""
    if status == Status.INVALID_DEVICE_FUNCTION:
        return Status.INVALID_HANDLE
    return (
        Status.INVALID_VALUE if Status.INVALID_CONFIGURATION <= status <= Status.INVALID_DIRECTION else status
    )


class Refusal(Exception):
    """A call fails as it would on a GPU. The reason is for a warning, since the program gets only a code."""

    def __init__(self, status: AnyStatus, reason: str = "", is_recorded: bool = False) -> None:
        super().__init__(reason)
        self.status, self.is_recorded = status, is_recorded


def require(condition: object, status: AnyStatus = Status.INVALID_VALUE, reason: str = "") -> None:
    if not condition:
        raise Refusal(status, reason)
