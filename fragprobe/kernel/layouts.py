"""The layouts that a kernel runs with, and how each is known."""

from collections.abc import Sequence

from fragprobe.arch import Arch
from fragprobe.catalog.fragment import Fragment, Subject
from fragprobe.errors import CannotMeasure
from fragprobe.evidence.sources import Sources
from fragprobe.layout import Layout
from fragprobe.probe.answer import Answer, Evidence

# The atlas comes first because it needs no compiler. The emulator covers architectures that it lacks.
_SOURCES = ("atlas", "emulator", "formula")


class UsedLayouts:
    def __init__(self, arch: Arch, sources: Sources, names: Sequence[str] = _SOURCES) -> None:
        """`names` are those of the sources to try."""
        self._arch, self._sources, self._names = arch, sources, names
        self._answers: dict[str, Answer] = {}

    def layout_of(self, fragment: Fragment) -> Layout:
        if fragment.name not in self._answers:
            subject = Subject(fragment, fragment.targets.fit(self._arch) or self._arch)
            ((_, outcome),) = self._sources.answers([subject], self._names)
            if isinstance(outcome, CannotMeasure):
                raise outcome
            self._answers[fragment.name] = outcome
        return self._answers[fragment.name].layout

    @property
    def evidence(self) -> dict[str, Evidence]:
        """For each fragment that was asked for, by name."""
        return {name: answer.evidence for name, answer in self._answers.items()}
