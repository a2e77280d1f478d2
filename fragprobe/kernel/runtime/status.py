"""The runtime's error codes. The driver has the same numbers for the errors that both know."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    INVALID_CONFIGURATION = 9
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_DIRECTION = 21
    DEVICES_UNAVAILABLE = 46
    MISSING_CONFIGURATION = 52
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    UNSUPPORTED_LIMIT = 215
    INVALID_HANDLE = 400
    ILLEGAL_ADDRESS = 700
    OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    ASSERT = 710
    ALREADY_REGISTERED = 712
    NOT_REGISTERED = 713
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILURE = 719
    COOPERATIVE_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    INVALID_CLUSTER_SIZE = 912


DESCRIPTIONS: dict[int, str] = {
    Status.SUCCESS: "no error",
    Status.INVALID_VALUE: "invalid argument",
    Status.OUT_OF_MEMORY: "out of memory",
    3: "initialization error",
    4: "driver shutting down",
    Status.INVALID_CONFIGURATION: "invalid configuration argument",
    Status.INVALID_PITCH: "invalid pitch argument",
    Status.INVALID_SYMBOL: "invalid device symbol",
    17: "invalid device pointer",
    Status.INVALID_DIRECTION: "invalid copy direction for memcpy",
    Status.DEVICES_UNAVAILABLE: "CUDA-capable device(s) is/are busy or unavailable",
    Status.MISSING_CONFIGURATION: "__global__ function call is not configured",
    Status.INVALID_DEVICE_FUNCTION: "invalid device function",
    100: "no CUDA-capable device is detected",
    Status.INVALID_DEVICE: "invalid device ordinal",
    209: "no kernel image is available for execution on the device",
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
    999: "unknown error",
}
"""What cudaGetErrorString gives, for our errors and for those that programs often raise themselves."""


class Refusal(Exception):
    """A call fails as it would on a GPU. The reason is for a warning, since the program gets only a code."""

    def __init__(self, status: Status, reason: str = "", is_recorded: bool = False) -> None:
        super().__init__(reason)
        self.status, self.is_recorded = status, is_recorded


def require(condition: object, status: Status = Status.INVALID_VALUE, reason: str = "") -> None:
    if not condition:
        raise Refusal(status, reason)
