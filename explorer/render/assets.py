"""The files that `npm run build` makes from the TypeScript in `extension/`."""

from pathlib import Path

from explorer.errors import ExplorerError

STATIC = Path(__file__).parent / "static"
VIEW = "view.js"
LOADER = "loader.js"
NOTICES = "NOTICES.txt"


def built() -> bool:
    return all((STATIC / name).is_file() for name in (VIEW, LOADER, NOTICES))


def read(name: str) -> str:
    try:
        return (STATIC / name).read_text(encoding="utf-8")
    except OSError as error:
        raise ExplorerError(
            f"The interactive view is not built: cannot read {STATIC / name} ({error.strerror}). "
            "Reinstall ir-explorer, or in a checkout run `npm ci && npm run build` in extension/."
        ) from None
