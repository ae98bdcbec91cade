"""Puts commands in the audit log, with no line of their own. One that is not listed counts as a change."""

import os
import pwd
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from typer import Exit

from visaged.access.audit import AuditLog, audit_file
from visaged.access.entries import Action, Attempt, AuditOutcome, Entry, Subject, gathering_subjects
from visaged.cli.output import printable, remarks
from visaged.errors import InputError, SettingsError, StorageError, VisagedError
from visaged.gallery.store import Gallery
from visaged.settings.root import Settings
from visaged.storage import is_read_only

# By the name of the command's function. None is for those that neither change nor list what is stored.
_ACTIONS: dict[str, Action | None] = {
    **dict.fromkeys(("demo", "run", "discover", "doctor", "keygen", "scan", "stills", "sets", "visits")),
    **dict.fromkeys(("people", "pictures", "history", "events", "console", "token_list", "audit"), "view"),
    **dict.fromkeys(("enroll", "import"), "enrol"),
    **dict.fromkeys(("forget", "remove_picture", "remove_learned"), "erase"),
    **dict.fromkeys(("export", "access_request"), "export"),
    "check": "check",
}
_WITH_OPTION: dict[tuple[str, str], Action] = {
    ("console", "new_token"): "change",
    ("scan", "learn"): "change",
    ("pictures", "save"): "export",
    ("history", "csv"): "export",
}
_ENDLESS = ("events",)  # recorded as they start, since only a signal ends them


def run_audited(command: Callable[..., None], settings: Settings, arguments: Mapping[str, Any]) -> None:
    """The entry is written afterwards, so that it cannot take the last room that an erasure needs."""
    name = command.__name__.strip("_")
    chosen = (action for (of, option), action in _WITH_OPTION.items() if of == name and arguments.get(option))
    action, run = next(chosen, _ACTIONS.get(name, "change")), partial(command, settings, **arguments)
    if action is None or (action in ("view", "check") and not settings.data_dir.is_dir()):
        return run()
    record = partial(_record, settings, name, action)
    if name in _ENDLESS:
        record("done", 0, set())
        return run()
    # With an external id, the name that is enrolled may be a namesake's too.
    named = set() if name == "enroll" and arguments.get("external_id") else _named_in(arguments, settings)
    outcome: AuditOutcome = "failed"
    status = 2
    with gathering_subjects() as subjects:
        try:
            run()
            outcome, status = "done", 0
        except Exit as ending:
            status = ending.exit_code
            # 1 says that some input was turned down, which leaves the rest done.
            outcome = "failed" if status > 1 else "refused" if status and not subjects else "done"
            raise
        except (InputError, SettingsError):
            outcome = "refused"
            raise
        finally:
            record(outcome, status, named | subjects)


def _named_in(arguments: Mapping[str, Any], settings: Settings) -> set[Subject]:
    """Whom the command line names, looked up before the command can erase them."""
    name = arguments.get("name") or arguments.get("person")
    with suppress(VisagedError, OSError):
        if isinstance(name, str) and (settings.data_dir / "gallery.db").exists():
            with Gallery(settings.data_dir) as gallery:
                return {Subject("person", gallery.named(name).id)}
    return set()


def _record(
    settings: Settings, name: str, action: Action, outcome: AuditOutcome, status: int, subjects: set[Subject]
) -> None:
    data_dir, sudo_user = settings.data_dir, printable(os.environ.get("SUDO_USER", ""))[:64] or None
    if (
        not os.access(data_dir, os.W_OK | os.X_OK)
        or not data_dir.is_dir()
        or is_read_only(audit_file(data_dir))
    ):
        return
    attempt = Attempt(_system_user(), "command", action, name, outcome, status, sudo_user=sudo_user)
    try:
        with AuditLog(data_dir) as log:
            if "keep_days" in settings.audit.model_fields_set:
                log.keep_for(settings.audit.keep_days)
            log.write([Entry(attempt, subjects)])
    except StorageError as error:
        if outcome == "done":  # otherwise the command's own error, which likely has this cause, is enough
            remarks.print(f"visaged: this is not in the audit log: {error}", style="yellow")


def _system_user() -> str:
    """Not from $USER, which anyone may set."""
    try:
        return printable(pwd.getpwuid(os.getuid()).pw_name)
    except KeyError:
        return f"uid {os.getuid()}"
