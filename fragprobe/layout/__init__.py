"""Which lane and slot holds which element: as a table (`Layout`) and in closed form (`Form`)."""

from fragprobe.layout.form import Digit, Form, bits, infer
from fragprobe.layout.table import Element, Layout, Owner

__all__ = ["Digit", "Element", "Form", "Layout", "Owner", "bits", "infer"]
