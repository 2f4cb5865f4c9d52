"""Where this process's map goes. Loaded at start-up, so it imports next to nothing."""

_directory = ""


def set_directory(directory: str) -> None:
    global _directory
    _directory = directory


def directory() -> str:
    return _directory
