# mypy: disable-error-code="import-not-found"
from .startup import serve


def start() -> object:
    from .server import Server  # imports ConvLab

    return Server()


serve(start)
