"""The link that signs in to the console."""

from visaged.settings.root import Settings

ADDRESS_FILE = "console.url"  # in the runtime directory, while the daemon runs


def running_address(settings: Settings) -> str | None:
    """Where a browser finds the console, if a daemon serves it."""
    try:
        return (settings.runtime_dir / ADDRESS_FILE).read_text()
    except OSError:
        return None


def sign_in_link(address: str, secret: str) -> str:
    """A browser sends no fragment, so the token gets into no proxy's log."""
    return f"{address}/#token={secret}"
