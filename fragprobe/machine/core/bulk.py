"""The operations of bulk copies."""

from fragprobe.machine.records.state import Outcome, Worker


def run_bulk_operation(w: Worker) -> int:
    return Outcome.NEXT
