"""Read a request's options. All that can be wrong with them shows here, before anything is compiled."""

from collections.abc import Mapping, Sequence
from math import isfinite

from fragprobe.errors import BadInput
from fragprobe.kernel.trace import expect, harness, views
from fragprobe.kernel.trace.expect import Expectation
from fragprobe.kernel.trace.inputs.sets import InputSets
from fragprobe.kernel.trace.request import TraceRequest
from fragprobe.kernel.trace.tensors import read_tensors
from fragprobe.ptx.types import Array


class TracePlan:
    def __init__(self, request: TraceRequest) -> None:
        """Raises `BadInput`."""
        _check_tolerances(request)
        self.request = request
        self.tensors = read_tensors(request.tensors)
        self.expectations = expect.read_expectations(request.expects, self.tensors)
        self.harness = harness.harness(self.tensors, request.call)
        self.at = None if request.at is None else views.read_at(request.at)
        self.element = None if request.element is None else views.read_element(request.element, self.tensors)
        self.inputs = InputSets(self.tensors, self.expectations, request.folder)

    def expectations_up_to(self, output: str) -> Sequence[Expectation]:
        """Those that its own may build on, and then its own."""
        return self.expectations[: [each.output.name for each in self.expectations].index(output) + 1]

    def expected_with(
        self, output: str, contents: Mapping[str, Array], name: str, other: Array
    ) -> Array | None:
        """What would be expected of an output if one tensor had other contents. None if numpy refuses."""
        try:
            return expect.evaluate(self.expectations_up_to(output), {**contents, name: other})[output]
        except BadInput:
            return None


def _check_tolerances(request: TraceRequest) -> None:
    for option, value in (("--rtol", request.rtol), ("--atol", request.atol)):
        if value is not None and not (isfinite(value) and value >= 0):
            raise BadInput(f"{option} must be a finite number that is not negative, and is {value:g}.")
        if value is not None and not request.expects:
            raise BadInput(f"{option} needs --expect.")
