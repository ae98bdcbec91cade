"""The result of one check."""

from collections.abc import Callable
from dataclasses import dataclass, field

from visaged.errors import VisagedError


@dataclass
class Finding:
    subject: str
    summary: str = ""
    ok: bool = True
    advice: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)


def run_check(subject: str, check: Callable[[Finding], None]) -> Finding:
    finding = Finding(subject)
    try:
        check(finding)
    except (VisagedError, OSError) as error:
        finding.ok, finding.summary = False, str(error)
    return finding
