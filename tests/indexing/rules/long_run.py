"""Checks many random statements against PyTorch: python -m tests.indexing.rules.long_run 100000"""

import collections
import random
import sys

from tests.indexing.rules import oracle

if __name__ == "__main__":
    subscripts = int(sys.argv[1])
    for make, count in [
        (oracle.random_subscript, subscripts),
        (oracle.random_write, subscripts // 5),
        (oracle.random_named_op, subscripts // 5),
    ]:
        outcomes = collections.Counter()
        for seed in range(count):
            expression, operands = make(random.Random(seed))
            try:
                outcomes[oracle.check_same(expression, **operands)] += 1
            except AssertionError as mismatch:
                outcomes["mismatch"] += 1
                print(f"seed {seed}: {mismatch}", flush=True)
        print(make.__name__, dict(outcomes), flush=True)
        if outcomes["mismatch"]:
            sys.exit(1)
