"""The order of the further calls. They follow a first call that was right."""

from explorer.capture.apart import LostError
from explorer.diagnose.calls import elements, sizes, state
from explorer.diagnose.calls.further import Further
from explorer.diagnose.calls.ranges import ranges_of


def check(further: Further) -> None:
    ledger, ranges = further.ledger, ranges_of(further)
    try:
        with further.impatient():
            state.check(further, ranges)  # first, since it goes on from the example's call
            if not ledger.findings:
                sizes.check(further, ranges)
            if not ledger.findings:
                elements.check(further)
    except LostError as lost:
        further.lack("its further calls", f"in PyTorch the program {lost.how}")
