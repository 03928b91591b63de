"""What the view's converter picker offers, and in which environment each choice runs."""

from dataclasses import dataclass

from explorer.converters import registry
from explorer.converters.environment import lack_of
from explorer.worker.interpreter import environment_name

_HERE = "This kernel's environment"


@dataclass(frozen=True)
class Offer:
    key: str  # the converter's name, unless another environment's offer has taken that
    converter: str
    python: str | None
    place: str  # the environment in words; empty when there is only one
    lack: str | None  # why it cannot run, with what to install


def offers(current: str, python: str | None) -> list[Offer]:
    """For a report of the converter `current`, made with `python=`.

    That environment is built for one converter, so the kernel's own are offered beside it. No
    choice moves to another environment unseen.
    """
    names = registry.names()
    own = [] if current in names else [current]  # a `Converter` from a cell
    if python is None:
        return [Offer(name, name, None, "", None) for name in own] + [
            Offer(name, name, None, "", lack_of(name, None)) for name in names
        ]
    place = f"python= {environment_name(python)}"
    there = [name for name in (*own, *names) if name == current or not lack_of(name, python)]
    here = [(name, lack_of(name, None)) for name in names]
    return [Offer(name, name, python, place, None) for name in there] + [
        Offer(f"{name} here" if name in there else name, name, None, _HERE, reason)
        for name, reason in here
        if not (reason and name in there)
    ]
