"""What `scan` prints."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from visaged.cli.event_table import style_of
from visaged.cli.output import counted, print_json, printable, remarks, results
from visaged.events import WIRE_VERSION
from visaged.recordings import wording
from visaged.recordings.evidence_folder import EvidenceWriter
from visaged.recordings.findings import FoundVisit, ScanEvent, ScanProblem
from visaged.recordings.photo import PhotoSearch, is_match, ranked
from visaged.recordings.segment import Segment

_LISTED = 20  # streams; more are only counted


class ScanOutput:
    """Events as they come; or, for a `search`, the hits once all are known."""

    def __init__(self, json: bool, search: PhotoSearch | None, evidence: EvidenceWriter | None) -> None:
        self.failures: list[str] = []
        self._json, self._search, self._evidence = json, search, evidence
        self._numbers = count(1)
        self._visits: list[FoundVisit] = []  # only those that `finish` lists

    def describe(self, streams: Sequence[list[Segment]]) -> None:
        """Says where the times come from."""
        firsts = [(stream[0], len(stream) - 1) for stream in streams if stream[0].encoding]
        if len(firsts) > _LISTED:
            for source, total in Counter(first.dating.source for first, _ in firsts).items():
                _remark(f"{counted(total, 'recording')}, each {wording.SOURCES[source]}")
        else:
            for first, more in firsts:
                source = first.dating.source
                name = f"{first.path} and {counted(more, 'more segment')}" if more else first.path
                _remark(f"{name}: {wording.when(first.start, source)}, {wording.SOURCES[source]}")
        if not all(first.dating.source for first, _ in firsts):
            _remark("--start says when an undated recording began.")
        doubted = [(first, named) for first, _ in firsts if (named := first.dating.by_name) is not None]
        if doubted:
            first, named = doubted[0]
            _remark(
                f"Name and creation time disagree in {counted(len(doubted), 'recording')}: by its name, "
                f"{first.path} began {wording.when(named, 'name')}. --prefer-name goes by the names.",
                "yellow",
            )

    def add(self, item: ScanEvent | ScanProblem) -> None:
        if isinstance(item, ScanProblem):
            _remark(f"visaged: {item.message}", "red" if item.is_failure else "yellow")
            self.failures += [item.message] * item.is_failure
            return
        if not self._search:
            self._print_event(item)
        if item.visit and (self._search.is_hit(item.visit) if self._search else self._evidence):
            self._visits.append(item.visit)

    def finish(self) -> None:
        if self._search:
            visits = ranked(self._visits)
            self._print_hits(visits)
            matches = sum(map(is_match, visits))
            near = len(visits) - matches
            title = (
                f"{self._search.index.people[0].name}: {matches} match{'es' * (matches != 1)}"
                f" and {near} near miss{'es' * (near != 1)}"
            )
            _remark(title, None)
        else:
            visits = sorted(self._visits, key=lambda each: each.appeared["time"] if each.time_source else 0)
            title = counted(len(visits), "visit")
        if self._evidence:
            _remark(f"Open {self._evidence.write_index(visits, title, self.failures)}", None)

    def _print_event(self, finding: ScanEvent) -> None:
        event, source = finding.event, finding.time_source
        if self._json:
            numbered = {"v": WIRE_VERSION, "seq": next(self._numbers), **event, "time_source": source}
            print_json(numbered | _evidence_of(finding.visit))
        else:
            who = event["person"]["name"] if event["person"] else event.get("outcome", "")
            date = f"{wording.when(event['time'], source)}  " if source else ""
            line = f"{date}{event['camera']}  {event['stream_time']:8.2f} s  {event['type']:11}  {who}"
            results.print(printable(line.rstrip()), style=style_of(event))

    def _print_hits(self, hits: Sequence[FoundVisit]) -> None:
        if hits and not self._json:
            results.print(f"rank  {'':9}  distance  {'time':25}  {'for':>8}  where", style="bold")
        for rank, hit in enumerate(hits, 1):
            appeared, left = hit.appeared, hit.left
            if self._json:
                verdict = {
                    key: left.get(key) for key in ("person", "distance", "similarity", "live", "visit")
                }
                place = {key: appeared.get(key) for key in ("time", "camera", "stream_time", "box")}
                span = {"duration": hit.duration, "time_source": hit.time_source}
                print_json(
                    {"rank": rank, "match": is_match(hit)} | place | span | verdict | _evidence_of(hit)
                )
            else:
                line = (
                    f"{rank:4}  {wording.likeness(hit):9}  {left['distance']:8.2f}  "
                    f"{wording.when(appeared['time'], hit.time_source):25}  {hit.duration:6.1f} s  "
                    f"{appeared['camera']} at {wording.offset(appeared['stream_time'])}"
                    f"{' (a photo or a screen)' if left['live'] is False else ''}"
                )
                results.print(printable(line), style="green" if is_match(hit) else "yellow")


def _evidence_of(visit: FoundVisit | None) -> dict[str, object]:
    return (
        {"evidence": {kind: str(path) for kind, path in visit.files.items()}} if visit and visit.files else {}
    )


def _remark(text: str, style: str | None = "dim") -> None:
    remarks.print(printable(text), style=style)
