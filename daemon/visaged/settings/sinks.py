"""Settings of one sink. Other keys, such as `url`, belong to its plugin."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from visaged.events import EventType, Outcome
from visaged.settings.events import LinkHours
from visaged.settings.schedule import Schedule
from visaged.settings.section import PluginSection

Phrases = Annotated[
    tuple[str, ...], BeforeValidator(lambda typed: [typed] if isinstance(typed, str) else typed)
]


class SinkSettings(PluginSection):
    type: str
    id: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]+$", max_length=64)
    # An empty filter lets everything through.
    types: tuple[EventType, ...] = ()
    cameras: tuple[str, ...] = ()
    outcomes: tuple[Outcome, ...] = ()  # of `left` events
    only_people: tuple[str, ...] = ()  # names, ids or external ids; `people` is a setting of MQTT's
    groups: tuple[str, ...] = ()
    hours: Phrases = ()
    days: Phrases = ()
    unaccompanied: bool = False  # leaves out a stranger who came with an enrolled person
    company_seconds: float = Field(10, gt=0, le=600)
    cooldown: float = Field(0, ge=0)  # seconds, per person and camera
    max_age: float = Field(60, gt=0)  # seconds after which a delivery is marked `replayed`
    link_hours: LinkHours = 0

    @field_validator("hours", "days")
    @classmethod
    def _is_schedule(cls, phrases: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        Schedule(**{str(info.field_name): phrases})
        return phrases

    @property
    def name(self) -> str:
        """Names it in logs and metrics, and keys its position in the journal."""
        return self.id or self.type


def _distinct(sinks: tuple[SinkSettings, ...]) -> tuple[SinkSettings, ...]:
    for name, count in Counter(sink.name for sink in sinks).items():
        if count > 1:
            raise ValueError(f"{count} sinks are called {name!r}: give each an `id` of its own")
    return sinks


Sinks = Annotated[tuple[SinkSettings, ...], AfterValidator(_distinct)]
