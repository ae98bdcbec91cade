"""One form of log line for all the daemon's processes."""

import logging
import os


def start_logging() -> None:
    # systemd stamps each line itself.
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    # Libraries stay at WARNING: below it, some of them log whole URLs.
    for package in ("visaged", "visaged_plugins"):
        logging.getLogger(package).setLevel(os.environ.get("VISAGED_LOG_LEVEL", "INFO").upper())
