"""Joins the consecutive segments of each camera into one stream."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from visaged.parallel import on_all_cores
from visaged.recordings.names import counter_in
from visaged.recordings.seams import is_seamless
from visaged.recordings.segment import Dating, Segment

ROUNDING = 1.0  # seconds, since most stamps are whole ones
_LONGEST_OVERLAP = 5.0  # seconds; some cameras begin each file with the end of the last


def streams_of(segments: Sequence[Segment], gap: float, start: float | None = None) -> list[list[Segment]]:
    """In the order of their first files. A pause of over `gap` seconds ends any visit, and so a stream.

    It settles each segment's `dating`. `start` is the true time of the earliest.
    """
    readable = [each for each in segments if each.encoding]
    following = dict(_consecutive_by_time(readable, gap))
    followers = set(following.values())
    numbered = [
        (before, after, is_likely or start is not None)
        for before, after, is_likely in _numbered_in_turn(readable)
        if before not in following and after not in followers
    ]

    def goes_on(pair: tuple[Segment, Segment, bool]) -> bool:
        before, after, _ = pair
        return _meet(before, after, gap) if _has_own_time(before, after) else is_seamless(*pair)

    joined = on_all_cores(goes_on, numbered)
    following |= {pair[0]: pair[1] for pair, is_joined in zip(numbered, joined, strict=True) if is_joined}
    followers = set(following.values())
    streams = [list(_from(each, following)) for each in segments if each not in followers]
    for stream in streams:
        _lay_end_to_end(stream)
    if start is not None:
        _move(streams, start)
    return streams


def _consecutive_by_time(segments: Sequence[Segment], gap: float) -> Iterator[tuple[Segment, Segment]]:
    cameras = defaultdict(list)
    for segment in segments:
        if segment.series and segment.dating.source:
            cameras[segment.series].append(segment)
    for own in cameras.values():
        for before, after in pairwise(sorted(own, key=lambda each: each.start)):
            if _are_alike(before, after) and _meet(before, after, gap):
                yield before, after


def _numbered_in_turn(segments: Sequence[Segment]) -> Iterator[tuple[Segment, Segment, bool]]:
    counted = {counter[:2]: (counter, each) for each in segments if (counter := counter_in(each.path))}
    for counter, after in counted.values():
        _, before = counted.get((counter.series, counter.number - 1), (None, None))
        if before and _are_alike(before, after):
            yield before, after, counter.is_of_segments


def _are_alike(before: Segment, after: Segment) -> bool:
    return bool(before.encoding and after.encoding and before.encoding.may_be(after.encoding))


def _has_own_time(before: Segment, after: Segment) -> bool:
    """A tool that cuts up a recording may give each piece the time of the whole."""
    return after.dating.source is not None and after.start != before.start


def _meet(before: Segment, after: Segment, gap: float) -> bool:
    overlap = min(_LONGEST_OVERLAP, max(ROUNDING, before.duration / 2))
    return after.start > before.start and -overlap <= after.start - before.end <= max(gap, ROUNDING)


def _from(segment: Segment | None, following: dict[Segment, Segment]) -> Iterator[Segment]:
    while segment:
        yield segment
        segment = following.get(segment)


def _lay_end_to_end(stream: list[Segment]) -> None:
    """A segment starts as the last one ends, unless its own time says otherwise by more than its rounding."""
    pairs = [(before, after, _has_own_time(before, after)) for before, after in pairwise(stream)]
    for before, after, has_own_time in pairs:
        if not has_own_time:
            after.dating = Dating(before.end, before.dating.source)
        elif abs(after.start - before.end) < ROUNDING:
            after.dating = after.dating._replace(start=before.end)


def _move(streams: list[list[Segment]], start: float) -> None:
    """Dated streams keep their distance, as after a clock that was set wrong. Undated ones begin together."""
    earliest = min(
        (first.start for first, *_ in streams if first.dating.source and first.encoding), default=0
    )
    for stream in streams:
        shift = start - (earliest if stream[0].dating.source else 0)
        for segment in stream:
            segment.dating = Dating(segment.start + shift, "start")
