"""Errors that a user can act on. The command line prints them without a traceback."""


class WindthrowError(Exception):
    """A failure whose message names what failed, the cause and the remedy."""


class InputError(WindthrowError, ValueError):
    """A file, table or setting cannot be used as given."""


class DamagedError(WindthrowError):
    """A file that an output has on record is absent, or holds other bytes."""


class BusyError(WindthrowError):
    """Another writer holds the output."""


class MissingExtraError(WindthrowError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(purpose, extra)

    def __str__(self) -> str:
        purpose, extra = self.args
        return (
            f"{purpose} needs the '{extra}' extra. "
            f'In the windthrow checkout, run: pip install ".[{extra}]"'
        )
