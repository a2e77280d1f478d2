"""Capture graphs from streams, and launch them.

Their branches are checked as streams that run side by side.
"""

from dataclasses import dataclass, field

from fragprobe.kernel.runtime.calls import Int, Steps, answers
from fragprobe.kernel.runtime.captures import Capture, Captures, Mode, Node, capture_of
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import Allocations, release
from fragprobe.kernel.runtime.order.clocks import Moment, Stream, joined
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.kernel.runtime.streams import stream_of

_NO_CAPTURE, _ACTIVE, _INVALIDATED = range(3)  # cudaStreamCaptureStatus
_UPDATED, _TOPOLOGY_CHANGED, _TYPE_CHANGED = 0, 2, 3  # cudaGraphExecUpdateResult
_FREES_ON_LAUNCH, _KNOWN_FLAGS = 1, 0b1111  # cudaGraphInstantiateFlags


@dataclass
class _Executable:
    nodes: list[Node]
    flags: int
    branches: dict[int, Stream] = field(default_factory=dict)
    end: Moment = field(default_factory=Moment)
    """Of its latest launch, which the next one follows on any stream."""


class _Graphs:
    def __init__(self) -> None:
        self.nodes: dict[int, list[Node]] = {}
        self.executables: dict[int, _Executable] = {}


def _nodes(context: Context, graph: int) -> list[Node]:
    require(graph in context.state(_Graphs).nodes, reason="its graph does not exist")
    return context.state(_Graphs).nodes[graph]


def _executable(context: Context, handle: int) -> _Executable:
    require(handle in context.state(_Graphs).executables, reason="its graph does not exist")
    return context.state(_Graphs).executables[handle]


@answers("cudaStreamBeginCapture", "cuStreamBeginCapture_v2")
def begin_capture(context: Context, handle: int, mode: Int) -> None:
    stream, captures = stream_of(context, handle), context.state(Captures).by_stream
    require(Mode.GLOBAL <= mode <= Mode.RELAXED)
    require(
        stream is not context.order.clocks.legacy,
        Status.CAPTURE_UNSUPPORTED,
        "the default stream cannot be captured",
    )
    require(stream not in captures, Status.ILLEGAL_STATE, "its stream is being captured already")
    captures[stream] = Capture(context.new_handle(), mode, context.thread, {stream: frozenset()})


@answers("cudaStreamEndCapture", "cuStreamEndCapture")
def end_capture(context: Context, handle: int, out: int) -> None:
    stream, captures = stream_of(context, handle), context.state(Captures).by_stream
    context.host.write_sizes((out,), (0,))
    require(stream in captures, Status.ILLEGAL_STATE, "its stream is not being captured")
    capture = captures[stream]
    if stream is not next(iter(capture.latest)):
        raise capture.spoil(Status.CAPTURE_UNMATCHED, "the capture began on another stream")
    capture.end(captures)
    is_on_own_thread = capture.thread == context.thread or capture.mode == Mode.RELAXED
    require(is_on_own_thread, Status.CAPTURE_WRONG_THREAD, "the capture began on another thread")
    capture.require_valid()
    reason = "its stream has not waited for all the work that other streams have added to the capture"
    require(capture.is_joined(stream), Status.CAPTURE_UNJOINED, reason)
    context.state(_Graphs).nodes[capture.graph] = capture.nodes
    context.host.write_sizes((out,), (capture.graph,))


@answers("cudaStreamIsCapturing", "cuStreamIsCapturing")
def is_capturing(context: Context, handle: int, out: int) -> None:
    stream, captures = stream_of(context, handle), context.state(Captures).by_stream
    is_implied = stream is context.order.clocks.legacy and any(each.is_blocking for each in captures)
    require(not is_implied, Status.CAPTURE_IMPLICIT, "a blocking stream is being captured")
    capture = captures.get(stream)
    context.host.write_int(
        out, _NO_CAPTURE if not capture else _INVALIDATED if capture.is_invalid else _ACTIVE
    )


@answers(
    *("cudaStreamGetCaptureInfo", "cudaStreamGetCaptureInfo_v2", "cudaStreamGetCaptureInfo_v3"),
    *("cuStreamGetCaptureInfo_v2", "cuStreamGetCaptureInfo_v3"),
)
def capture_info(
    context: Context, handle: int, out: int, id_out: int, graph_out: int, nodes_out: int
) -> None:
    is_capturing(context, handle, out)
    if capture := capture_of(context, stream_of(context, handle)):
        if nodes_out:
            raise context.cannot_run("fragprobe does not implement the handles of a graph's nodes.")
        context.host.write_sizes((id_out, graph_out), (capture.graph, capture.graph))


@answers("cudaThreadExchangeStreamCaptureMode", "cuThreadExchangeStreamCaptureMode", needs_device=False)
def exchange_mode(context: Context, place: int) -> None:
    modes, (mode,) = context.state(Captures).modes, context.host.read_numbers(place, 1, 4)
    require(mode <= Mode.RELAXED)
    context.host.write_int(place, modes.get(context.thread, Mode.GLOBAL))
    modes[context.thread] = mode


@answers("cudaGraphGetNodes", "cuGraphGetNodes")
def count_nodes(context: Context, graph: int, nodes_out: int, count_out: int) -> None:
    if nodes_out:
        raise context.cannot_run("fragprobe does not implement the handles of a graph's nodes.")
    context.host.write_size(count_out, len(_nodes(context, graph)))


@answers("cudaGraphClone", "cuGraphClone")
def clone(context: Context, out: int, graph: int) -> None:
    nodes = _nodes(context, graph)
    context.host.write_size(out, handle := context.new_handle())
    context.state(_Graphs).nodes[handle] = nodes


@answers("cudaGraphDestroy", "cuGraphDestroy")
def destroy(context: Context, graph: int) -> None:
    _nodes(context, graph)
    del context.state(_Graphs).nodes[graph]


@answers("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags")
def instantiate(context: Context, out: int, graph: int, flags: int) -> None:
    require(flags <= _KNOWN_FLAGS)
    executable = _Executable(_nodes(context, graph), flags)
    context.host.write_size(out, handle := context.new_handle())
    context.state(_Graphs).executables[handle] = executable


@answers("cudaGraphExecGetFlags", "cuGraphExecGetFlags")
def get_flags(context: Context, handle: int, out: int) -> None:
    context.host.write_size(out, _executable(context, handle).flags)


@answers("cudaGraphExecUpdate", "cuGraphExecUpdate_v2")
def update(context: Context, handle: int, graph: int, result_out: int) -> None:
    executable, nodes, result = _executable(context, handle), _nodes(context, graph), _UPDATED
    if [each.follows for each in nodes] != [each.follows for each in executable.nodes]:
        result = _TOPOLOGY_CHANGED
    elif [each.kind for each in nodes] != [each.kind for each in executable.nodes]:
        result = _TYPE_CHANGED
    context.host.write_int(result_out, result, size=24)  # and no nodes to blame
    if result != _UPDATED:
        raise Refusal(Status.GRAPH_UPDATE_FAILURE, "the new graph has other nodes or other edges")
    executable.nodes = nodes


@answers("cudaGraphExecDestroy", "cuGraphExecDestroy")
def destroy_executable(context: Context, handle: int) -> None:
    for branch in _executable(context, handle).branches.values():
        context.order.clocks.destroy(branch)
    del context.state(_Graphs).executables[handle]


@answers("cudaGraphUpload", "cuGraphUpload")
def upload(context: Context, handle: int, stream: int) -> None:
    """This changes only speed."""
    _executable(context, handle)
    stream_of(context, stream)


@answers("cudaGraphLaunch", "cuGraphLaunch")
def launch(context: Context, handle: int, stream_handle: int) -> Steps:
    executable, stream = _executable(context, handle), stream_of(context, stream_handle)
    if capture := capture_of(context, stream):
        raise capture.spoil(Status.CAPTURE_UNSUPPORTED, "a graph cannot be launched into a capture")
    for node in executable.nodes:
        if node.allocated in context.state(Allocations).types:
            require(
                executable.flags & _FREES_ON_LAUNCH,
                reason="what its last launch allocated has not been freed",
            )
            context.order.clocks.follow(stream, executable.end)
            context.order.free(stream, node.allocated)
            release(context, node.allocated)
    return _run(context, executable, stream)


def _run(context: Context, executable: _Executable, stream: Stream) -> Steps:
    """A host function lets the host know that its branch has ended, but that orders no other branch."""
    clocks, ends = context.order.clocks, list[Moment]()
    context.order.expect(any(node.branch for node in executable.nodes), False)
    host_before = host_after = clocks.host
    clocks.follow(stream, executable.end)
    start = clocks.now(stream)
    for node in executable.nodes:
        if node.branch and node.branch not in executable.branches:
            executable.branches[node.branch] = clocks.create(f"branch {node.branch + 1} of a graph", False)
        branch = executable.branches.get(node.branch, stream)
        if branch is not stream:
            clocks.follow(branch, start)
        for place in node.follows:
            if executable.nodes[place].branch != node.branch:  # or it would undo a programmatic launch
                clocks.follow(branch, ends[place])
        if host_calls := node.work(branch):
            clocks.host = host_after
            yield from host_calls
            host_after, clocks.host = clocks.host, host_before
        ends.append(clocks.now(branch))
    for branch in executable.branches.values():
        clocks.follow(stream, clocks.now(branch))
    executable.end, clocks.host = clocks.now(stream), joined(clocks.host, host_after)
