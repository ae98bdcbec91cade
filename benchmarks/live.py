"""The daemon on live RTSP cameras, with mediamtx on the same machine.

usage: python -m benchmarks.live SHARED GOP1 GOP4 [--only many|substream] [--minutes 5] [--cameras 32]

GOP1 and GOP4 are folders of the scenes with keyframes 1 s and 4 s apart.
`many` shows door.mp4 on every camera, at evenly staggered offsets.
`substream` compares all that an empty scene costs the daemon with merely decoding its main stream.
"""

import argparse
import csv
import re
import time
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import av

from benchmarks.targets import Result, report, with_bar
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx, wait_for
from visaged.client.subscriber import Subscriber

CROWD_ENTERS = 60  # seconds into door.mp4
SLACK = 3  # seconds by which a name may fall outside the times at which its owner is recognisable
MOST_MEGABYTES = 1400


def rotated(clip: Path, share: float, output: Path) -> tuple[float, float]:
    """Copies a clip so that it starts at the keyframe nearest `share`. Returns that time, and the length."""
    with av.open(clip) as source, av.open(output, "w") as copy:
        video = source.streams.video[0]
        stream, step = copy.add_stream_from_template(video), round(1 / video.guessed_rate / video.time_base)
        packets = [packet for packet in source.demux(video) if packet.size]
        keyframes = (index for index, packet in enumerate(packets) if packet.is_keyframe)
        first = min(keyframes, key=lambda index: abs(index - share * len(packets)))
        for index, packet in enumerate(packets[first:] + packets[:first]):
            packet.pts = packet.dts = index * step
            packet.stream, packet.duration = stream, step
            copy.mux(packet)
        return float(first / video.guessed_rate), float(len(packets) / video.guessed_rate)


def shrunk(clip: Path, output: Path) -> Path:
    """As a camera's second stream: 640x360 at 512 kbit/s, with keyframes as far apart as the main one's."""
    with av.open(clip) as source, av.open(output, "w") as small:
        rate = source.streams.video[0].guessed_rate
        parameters = f"keyint={round(4 * rate)}:scenecut=0:bframes=0:vbv-maxrate=512:vbv-bufsize=512"
        stream = small.add_stream("libx264", rate, options={"preset": "veryfast", "x264-params": parameters})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.bit_rate = 640, 360, 512_000
        for frame in source.decode(video=0):
            picture = frame.reformat(640, 360, interpolation="AREA")
            picture.pict_type = av.video.frame.PictureType.NONE
            small.mux(stream.encode(picture))
        small.mux(stream.encode())
    return output


def decoding_cost(clip: Path) -> float:
    """In cores."""
    with av.open(clip) as source:
        video = source.streams.video[0]
        video.codec_context.thread_count = 1
        began = time.process_time()
        frames = sum(1 for _ in source.decode(video))
        return (time.process_time() - began) / float(frames / video.guessed_rate)


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def shared_megabytes(pids: list[int]) -> int:
    """What the processes hold now, with each page that they share counted once."""
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return round(sum(map(int, re.findall(r"^Pss:\s*(\d+)", rollups, re.MULTILINE))) * 1024 / 1e6)


def many(visaged: Visaged, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    enrolled = {person["name"] for person in visaged.json("people")}
    with (options.shared / "data" / "scenes" / "crowd.csv").open() as table:
        crowd = [row for row in csv.DictReader(table) if row["person"] in enrolled]
    clips = {f"cam{number + 1}": folder / f"door{number}.mp4" for number in range(options.cameras)}
    loops = {
        camera: rotated(options.gop1 / "door.mp4", index / len(clips), clip)
        for index, (camera, clip) in enumerate(clips.items())
    }
    with Mediamtx(folder, clips) as server:
        served = time.time()  # it loops each clip from its own start
        with (
            Daemon(
                visaged, cameras=[{"id": camera, "url": server.url(camera)} for camera in clips]
            ) as daemon,
            Subscriber(
                daemon.events_endpoint, daemon.requests_endpoint, topics=["identified", "corrected"]
            ) as names,
        ):
            wait_for(lambda: daemon.metric("camera_up") == len(clips))
            began, cpu, heard, ratios = time.time(), daemon.metric("process_cpu_seconds_total"), [], []
            held = []
            for step in with_bar(range(round(options.minutes * 12)), "Watching"):
                while event := names.receive(max(0, began + 5 * (step + 1) - time.time())):
                    heard.append((event, time.time() - event["time"]))
                ratios.append(daemon.metric("analysis_rate_ratio") / len(clips))
                held.append(shared_megabytes([daemon.process.pid, *daemon.children()]))
            ended = time.time()
            load = {
                "cores": round((daemon.metric("process_cpu_seconds_total") - cpu) / (ended - began), 2),
                "lowest_rate_ratio": round(min(ratios), 2),
                "frames_shed": daemon.metric("frames_dropped_total", reason="overload"),
            }
            workers = [peak_megabytes(pid) for pid in daemon.children("worker")]
            memory = sum(map(peak_megabytes, [daemon.process.pid, *daemon.children()]))

    def visits(camera: str) -> Iterator[tuple[str, float, float]]:
        offset, length = loops[camera]
        for start in takewhile(lambda start: start < ended, count(served - offset + CROWD_ENTERS, length)):
            for row in crowd:
                yield (
                    row["person"],
                    start + float(row["first_s"]) - SLACK,
                    start + float(row["last_s"]) + SLACK,
                )

    def fits(event: dict, camera: str, name: str, first: float, last: float) -> bool:
        return (event["camera"], event["person"]["name"]) == (camera, name) and first <= event["time"] <= last

    def position(event: dict) -> float:
        offset, length = loops[event["camera"]]
        return (event["time"] - served + offset) % length - CROWD_ENTERS

    given = [event for event, _ in heard if event["person"]]
    shown = [(camera, *visit) for camera in clips for visit in visits(camera)]
    whole = [visit for visit in shown if began <= visit[2] and visit[3] <= ended]
    named = sum(any(fits(event, *visit) for event in given) for visit in whole)
    figures = {
        "visits": len(whole),
        "named": named,
        "share": round(named / len(whole), 4),
    }
    yield "visits named", named >= 0.95 * len(whole), {"cameras": len(clips), **figures, **load}
    misplaced = [
        {
            "name": event["person"]["name"],
            "seconds_into_crowd": round(position(event), 1),
            "distance": event["distance"],
        }
        for event in given
        if not any(fits(event, *visit) for visit in shown)
    ]
    yield "names given while their owner was not in view", not misplaced, {"names": misplaced}
    delays = [delay for event, delay in heard if event["type"] == "identified"]
    worst = quantiles(delays, n=20)[-1]
    figures = {"median": round(median(delays), 3), "p95": round(worst, 3), "max": round(max(delays), 3)}
    yield "seconds from the deciding frame to a subscriber", worst <= 1, figures
    figures = {"sum_of_peaks": round(memory), "workers": [round(each) for each in workers], "pss": max(held)}
    yield "peak megabytes", memory <= MOST_MEGABYTES, figures


def substream(visaged: Visaged, folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    main = options.gop4 / "empty.mp4"
    with (
        Mediamtx(folder, {"main": main, "small": shrunk(main, folder / "small.mp4")}) as server,
        Daemon(visaged, cameras=[{"url": server.url("main"), "substream": server.url("small")}]) as daemon,
    ):
        wait_for(lambda: daemon.metric("camera_up") and daemon.metric("camera_substream_up"))
        time.sleep(12)  # start-up is left out
        began, cpu = time.monotonic(), daemon.metric("process_cpu_seconds_total")
        for _ in with_bar(range(round(min(options.minutes, 1) * 60)), "Watching an empty scene"):
            time.sleep(1)
        cores = (daemon.metric("process_cpu_seconds_total") - cpu) / (time.monotonic() - began)
        steady = not daemon.find("camera_down")
    decoding = decoding_cost(main)
    figures = {
        "cores": round(cores, 4),
        "decoding_cores": round(decoding, 4),
        "ratio": round(cores / decoding, 3),
    }
    yield "an empty scene with a substream", steady and cores <= decoding / 5, figures


def results(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    visaged = Visaged(options.data_dir or folder / "data", options.shared / "models")
    if options.data_dir is None:
        visaged("enroll", "--tree", options.shared / "data" / "chokepoint" / "P1E")
    for measure in (substream, many):
        if options.only in (None, measure.__name__):
            yield from measure(visaged, folder, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "gop1", "gop4"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--only", choices=["many", "substream"])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--cameras", type=int, default=32)
    parser.add_argument("--data-dir", type=Path, help="one in which P1E is enrolled already")
    with TemporaryDirectory() as folder:
        report(results(Path(folder), parser.parse_args()))


if __name__ == "__main__":
    main()
