"""Exports the gallery for a GPU elsewhere.

    python -m tests.converters.tvm.kernels.export_gallery FOLDER sm_90

There, each check.py must exit with 0, but for that of `stock_fault`, which must exit with 1.
"""

import sys
from pathlib import Path

import explorer
from explorer import gallery

if __name__ == "__main__":
    folder, arch = Path(sys.argv[1]), sys.argv[2]
    cases = [("stock_fault", "int_negative", "stock")]
    cases += [(name, name, "repaired") for name in gallery.names()]
    for title, name, lowerings in cases:
        report = explorer.explore(*gallery.build(name), lowerings=lowerings, check="shapes")
        report.run(target="cuda", arch=arch).export(folder / title)
        print(title, flush=True)
