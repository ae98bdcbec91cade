import json
import zipfile

import pytest

from tests.events.support import event, extend
from visaged.access.audit import AuditLog
from visaged.access.entries import Attempt, Entry, Subject
from visaged.errors import InputError
from visaged.evidence.store import EvidenceStore
from visaged.gallery.records import NewPerson, NewPicture
from visaged.journal.store import Journal
from visaged.media import Media, Span
from visaged.supervisor.access_request import gather_to


def test_it_holds_all_of_theirs_and_nothing_of_anyone_elses(gallery, settings, tmp_path):
    pictures = [NewPicture(b"her portrait", "d", "a.jpg"), NewPicture(b"Zq", "d", "visit", impostor=True)]
    ann, _ = gallery.add(NewPerson("Ann", "7", ("<b>Sales",)), pictures)
    bob, _ = gallery.add("Zq Bob", [NewPicture(b"Zq portrait", "d", "b.jpg")])
    ann = gallery.rename(ann, "Ann <script>")
    mistake = event("corrected", bob, visit="v2", previous=ann.as_field(), outcome="known")
    with Journal(settings.data_dir) as journal, EvidenceStore(settings, keep=True) as evidence:
        events = [event("left", ann, outcome="known"), event(person=ann, visit="v2"), mistake]
        for each, face in zip(extend(journal, events), (b"her face", b"Zq", b"Zq"), strict=True):
            evidence.add(each, (face,))
        evidence.add_media(Media("v1", "scene", Span("door", mistake["time"], mistake["time"]), b"Zq scene"))
    duplicate, _ = gallery.add("Annie", [NewPicture(b"her portrait", "d", "a.jpg")])
    gallery.merge(duplicate, ann)
    with AuditLog(settings.data_dir) as log:
        for operation, people in {"export": [ann, bob], "rename": [duplicate], "Zq": [bob]}.items():
            attempt = Attempt("Desk", "api", "change", operation, "done", 200, "Zq address", "Zq user")
            log.write([Entry(attempt, {Subject("person", each.id) for each in people})])
    gather_to(settings, ann, tmp_path / "ann.zip")
    with zipfile.ZipFile(tmp_path / "ann.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    (record,), (visit,), events, audit = (
        json.loads(files[f"data/{each}.json"]) for each in ("record", "visits", "events", "audit")
    )
    assert (record["external_id"], record["groups"]) == ("7", ["<b>Sales"])
    assert record["former_names"] == ["Ann", "Annie"]
    assert [(each["actor"], each["operation"]) for each in audit] == [("Desk", "export"), ("Desk", "rename")]
    assert (files["pictures/1.png"], files[visit["faces"][0]]) == (b"her portrait", b"her face")
    assert visit["also_held"] == ["scene"]
    assert [each["person"] for each in events] == ["you", "you", "someone else"]
    assert not any(secret in content for content in files.values() for secret in (b"Zq", bob.id.encode()))
    assert b"Ann &lt;script&gt;" in files["Open me.html"]
    assert b"<b>" not in files["Open me.html"]

    (settings.data_dir / "audit.db").write_bytes(b"damaged" * 1000)
    gather_to(settings, ann, tmp_path / "ann.zip")
    with zipfile.ZipFile(tmp_path / "ann.zip") as archive:
        assert b"The log could not be read" in archive.read("Open me.html")

    (tmp_path / "other.zip").write_text("precious")
    with pytest.raises(InputError, match="choose another name"):
        gather_to(settings, ann, tmp_path / "other.zip")
