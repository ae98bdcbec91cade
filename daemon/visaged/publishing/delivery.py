"""Runs one sink: a feed for it, or for each of its receivers, so that one that is down holds up no other."""

from collections.abc import Callable, Sequence

from visaged.events import Person
from visaged.evidence.links import Links
from visaged.journal.sequencer import Sequencer
from visaged.publishing.feed import Feed, SinkStatistics
from visaged.publishing.filters import AlertFilters, Filters
from visaged.publishing.history import VisitHistory
from visaged.publishing.people_filter import PeopleFilter
from visaged.settings.sinks import SinkSettings
from visaged.sinks import Notifier, Sink


class Delivery:
    def __init__(
        self,
        settings: SinkSettings,
        sink: Sink,
        sequencer: Sequencer,
        links: Links,
        visit_gap: float,
        enrolled: Callable[[], Sequence[Person]],
    ) -> None:
        people, history = PeopleFilter(settings, enrolled), VisitHistory(sequencer)
        people.warn_of_unknown()
        receivers = sink.receivers() if isinstance(sink, Notifier) else {"": sink}
        filters = AlertFilters if isinstance(sink, Notifier) else Filters
        self._feeds = [
            Feed(settings, key, receiver, filters(settings, people, history, visit_gap), sequencer, links)
            for key, receiver in receivers.items()
        ]
        # Only now, since one that ran would move the position from which a new receiver starts.
        for feed in self._feeds:
            feed.start()

    def statistics(self) -> SinkStatistics:
        feeds = [feed.statistics() for feed in self._feeds]
        return SinkStatistics(
            up=all(each.up for each in feeds),
            backlog=max(each.backlog for each in feeds),
            delivered=sum(each.delivered for each in feeds),
            failures=sum(each.failures for each in feeds),
            dropped=sum(each.dropped for each in feeds),
        )

    def wake(self) -> None:
        for feed in self._feeds:
            feed.wake()

    def stop(self) -> None:
        for feed in self._feeds:
            feed.stop()

    def join(self, deadline: float) -> None:
        for feed in self._feeds:
            feed.join(deadline)
