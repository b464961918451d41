"""The package's exceptions."""

from collections.abc import Sequence

from ._diagnostics import Diagnostic


class Error(Exception):
    """The base of all that fuse raises."""


class CompileError(Error):
    """The compiler refused its input. `message`, `location` and `notes` are the first error's."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.errors = tuple(d for d in diagnostics if d.severity == "error")
        first = self.errors[0] if self.errors else Diagnostic("error", "the compiler failed")
        self.message, self.location, self.notes = first.message, first.location, first.notes

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors)) or self.message


class CompileWarning(UserWarning):
    """A warning of the compiler or of ptxas."""


class ArgumentError(Error, TypeError, ValueError):
    """A call does not fit its function. Nothing was launched."""


class FailedAssertion(Error):
    """A `cf.assert` failed, or the sizes of the arguments do not fit each other."""


class DriverError(Error):
    """There is no driver, or a call to it failed."""


class LibraryError(Error):
    """A file is not a library that this version of fuse can run."""
