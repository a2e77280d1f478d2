import numpy as np
from ptx.handwritten import module_text

import fragprobe
from fragprobe.findings.demangle import demangle, signature


def doubling(levels):
    """The name of f(P<int, int>, P<P<int, int>, P<int, int>>, ...). Each level refers twice to the last."""
    return "_Z1f1PIiiE" + "".join(
        f"S_IS{np.base_repr(n, 36)}_S{np.base_repr(n, 36)}_E" for n in range(levels)
    )


def test_a_name_with_many_references_is_demangled():
    assert demangle(doubling(10)) == "f" and signature(doubling(10)).count("int") == 2**12 - 2


def test_a_name_that_expands_exponentially_stays_mangled():
    name = doubling(60)
    report = fragprobe.launch(module_text("trap;").replace(".entry k", f".entry {name}"), [0], block=1)
    assert report.findings[0]["kernel"] == name
