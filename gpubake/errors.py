"""The failures that are a user's to fix. Their text is shown without a traceback."""


class BakeError(Exception):
    """A source file is damaged, unsupported or past a limit. Exit code 1."""


class ConfigError(Exception):
    """The command line, the project's configuration or the device is wrong. Exit code 2."""


class UsageError(ConfigError):
    """An option is wrong, which says nothing against the project or its last bake."""


class DeviceError(ConfigError):
    """A GPU failed, or gave no answer."""


class DeviceUnavailable(DeviceError):
    """A GPU cannot be had just now, which says nothing about whether it computes rightly."""


class DeviceUntested(DeviceError):
    """The card that was opened is not one that has passed the self-test."""


class Cancelled(Exception):
    """The caller's `cancel` event was set. What was finished is kept."""


class within:
    """A context that puts a place, such as a file's name, before the cause of a `BakeError` raised inside it.

    A subclass of `BakeError` passes through unchanged.

    It is a class because readers enter it for every line, and `contextmanager` takes several times as long.
    """

    def __init__(self, place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if type(error) is BakeError:
            raise BakeError(f"{self._place}: {error}") from None
