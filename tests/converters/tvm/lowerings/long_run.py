"""The property test of the repaired lowerings at length.

python -m tests.converters.tvm.lowerings.long_run 2000
"""

import sys
from collections import Counter

from tests.converters.tvm.lowerings import random_programs

if __name__ == "__main__":
    outcomes = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            outcomes += random_programs.check(seed)
        except Exception as error:
            outcomes["MISMATCH"] += 1
            body, inputs, dynamic = random_programs.draw(seed)
            types = {name: (tuple(t.shape), t.dtype) for name, t in inputs.items()}
            print(seed, body, types, "dynamic" * bool(dynamic), f"\n  {error!r:.600}", flush=True)
    print(dict(outcomes))
    sys.exit(bool(outcomes["MISMATCH"]))
