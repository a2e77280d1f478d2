"""The operations of the tensor cores."""

from fragprobe.machine.records.state import Outcome, Worker


def run_matrix_operation(w: Worker) -> int:
    return Outcome.NEXT
