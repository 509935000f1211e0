"""Not built yet."""


def add_arguments(parser: object) -> None: ...
