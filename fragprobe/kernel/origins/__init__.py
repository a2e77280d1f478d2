"""Find why a result is wrong, by labelling each value with the tensor element that it came from.

    a = NamedTensor("A", address, (128, 192), "f16", contents)
    c = NamedTensor("C", other_address, (128, 128), "f32")

    def rerun(adjust):
        restore_memory()
        for launch in launches:
            device.run(adjust(launch))

    call = TracedCall([a, b, c], rerun, paths, macros=["BUG=1"])
    for cause in explain(call, [WrongOutput(c, is_wrong, expected, actual)]):
        print(cause.finding.message, cause.is_wrong_index)
    holdings_after(call, SourceLine("gemm.cu", 40))   # which lane holds which element
    history_of(call, c, (9, 5))                       # what is behind C[9, 5]

Each of the three runs the launches again. They work in stages:

    writers              who writes each output, by a log of `global_accesses`, and so which blocks to follow
    follow/, shadows     replay the log of that `batch` into a `graph` of how each value comes about
    labels, keys, axes   each value gets a label; `contractions` infers which axes are k
    inquiry, reach       which values feed a wrong output
    checks/              the rules that labels obey; `multiplies` batches them
    blame/               from a broken rule to the line at fault, and by `dataflow` to its `address_lines`
"""

from fragprobe.kernel.origins.causes import describe_values, explain, stores_to
from fragprobe.kernel.origins.history import History, history_of
from fragprobe.kernel.origins.holdings import Holdings, holdings_after
from fragprobe.kernel.origins.inquiry import Cause
from fragprobe.kernel.origins.tensors import NamedTensor, Rerun, TracedCall, WrongOutput
from fragprobe.kernel.origins.wording import different_numbers

__all__ = [
    "Cause",
    "History",
    "Holdings",
    "NamedTensor",
    "Rerun",
    "TracedCall",
    "WrongOutput",
    "describe_values",
    "different_numbers",
    "explain",
    "history_of",
    "holdings_after",
    "stores_to",
]
