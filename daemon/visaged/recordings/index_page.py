"""The page that lists a scan's evidence. It has no script and loads nothing from elsewhere."""

from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from visaged.recordings import wording
from visaged.recordings.findings import FoundVisit

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  :root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
  body { max-width: 80rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
  h1 { font-size: 1.4rem; }
  h2 { font-size: 1.1rem; margin: 0 0 .4rem; }
  main { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); }
  article { align-self: start; border: 1px solid #8886; border-radius: .5rem; overflow: hidden; }
  article > div { padding: .75rem; }
  .named h2 { color: light-dark(#0a6b35, #6fdc9a); }
  .unnamed { border-style: dashed; }
  .unnamed h2, .problems { color: light-dark(#8a5200, #f2bd63); }
  img, video { display: block; width: 100%; aspect-ratio: 4 / 3; object-fit: contain; background: #111; }
  dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem .75rem; margin: 0 0 .5rem; }
  dt { opacity: .7; }
  dd { margin: 0; }
  summary { cursor: pointer; }
</style>
"""


def index_page(title: str, visits: Sequence[tuple[str, FoundVisit]], problems: Sequence[str]) -> str:
    """Each visit comes with its label."""
    cards = "\n".join(_card(number, label, visit) for number, (label, visit) in enumerate(visits, 1))
    faults = "".join(f"<li>{escape(each)}</li>" for each in problems)
    return (
        f"{_HEAD}<title>{escape(title)}</title>\n<h1>{escape(title)}</h1>\n"
        + (f'<div class="problems">Not searched in full:<ul>{faults}</ul></div>\n' if faults else "")
        + f"<main>\n{cards}\n</main>\n</html>\n"
    )


def _card(number: int, label: str, visit: FoundVisit) -> str:
    appeared, left = visit.appeared, visit.left
    facts = {
        "When": f"{wording.when(appeared['time'], visit.time_source)}, for {visit.duration:.1f} s",
        "Clock": wording.SOURCES[visit.time_source],
        "From": f"{appeared['camera']} at {wording.offset(appeared['stream_time'])}",
        "To": f"{left['camera']} at {wording.offset(left['stream_time'])}",
    }
    if left["distance"] is not None:
        facts["Distance"] = f"{left['distance']:.2f}"
    if left["live"] is False:
        facts["Liveness"] = "a photo or a screen"
    rows = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in facts.items())
    links = {kind: quote(path.name) for kind, path in visit.files.items()}
    scene, clip = links.get("scene"), links.get("clip")
    picture = f'<a href="{scene}"><img src="{scene}" alt="The scene" loading="lazy"></a>' if scene else ""
    film = (
        f'<details><summary>Clip</summary><video src="{clip}" controls preload="none"></video>'
        f'<a href="{clip}" download>Save it, if it does not play here</a></details>'
        if clip
        else "No clip: MP4 cannot hold this recording's pictures, or no keyframe came in time."
    )
    return (
        f'<article class="{"named" if left["person"] else "unnamed"}">{picture}'
        f"<div><h2>{number}. {escape(label)}</h2><dl>{rows}</dl>{film}</div></article>"
    )
