"""An event in words, for a person to read."""

import re
from datetime import datetime

from visaged.events import Event, PersonField

# Apprise leaves these live in some services: a chat's mention, tag or link, and a header's encoded word.
# An invisible joiner breaks them up.
_MARKUP = re.compile(r"[@<]|\](?=\()|=(?=\?)")


def title(event: Event) -> str:
    camera, kind = event["camera"], event["type"]
    if "visit" not in event:
        state = "up" if kind == "camera_up" else "down"
        return "A person was forgotten" if kind == "forgotten" else f"Camera {camera} is {state}"
    verb = "was" if kind == "left" or _is_old(event) else "is"
    if kind == "spoof":
        subject = event.get("resembles")
        return f"A photo or screen{f' showing {_name(subject)}' if subject else ''} {verb} at {camera}"
    if person := event.get("person"):
        who = _name(person)
    else:
        who = "A stranger" if "stranger" in (kind, event.get("outcome")) else "Someone"
    if kind == "corrected":
        previous = event.get("previous")
        return f"Correction: {who} {verb} at {camera}{f', not {_name(previous)}' if previous else ''}"
    return f"{who} {verb} at {camera}"


def body(event: Event, link_picture: bool) -> str:
    when = datetime.fromtimestamp(event["time"]).astimezone()
    lines = [f"On {when:%a %-d %b %Y at %H:%M:%S %Z}." if _is_old(event) else f"At {when:%H:%M:%S}."]
    if event.get("replayed"):
        lines.append("This message is late.")
    if event["type"] == "left" and event["outcome"] == "unclear":
        lines.append("They were not recognised." if event.get("face_seen", True) else "They showed no face.")
    if links := event.get("links"):
        lines += [f"Picture: {links['scene']}"] * link_picture + [f"Clip: {links['clip']}"]
    return "\n".join(lines)


def _is_old(event: Event) -> bool:
    return bool(event.get("replayed") or event.get("past"))


def _name(person: PersonField) -> str:
    return _MARKUP.sub("\\g<0>\u2060", person["name"] or "(a forgotten person)")
