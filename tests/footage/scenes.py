"""Hard scenes, made from real footage. Each is a stream of pictures at `FPS`."""

from itertools import islice

import av
import cv2
import numpy as np

from visaged.demo.sample import FPS, encode

GREY = 110


def film_quickly(path, pictures):
    """For large pictures, whose encoding would otherwise cost more than their scan."""
    return encode(path, pictures, "libx264", "yuv420p", preset="ultrafast", crf="18", g=str(FPS))


def frames(path, format="bgr24"):
    with av.open(path) as video:
        rate, shown = video.streams.video[0].average_rate, 0
        for count, frame in enumerate(video.decode(video=0)):
            while shown / FPS <= count / rate:
                shown += 1
                yield frame.to_ndarray(format=format)


def opening(source, path, seconds):
    """The first seconds of a clip, not encoded again."""
    with av.open(source) as video, av.open(path, "w") as output:
        stream = output.add_stream_from_template(video.streams.video[0])
        for packet in islice(video.demux(video=0), round(seconds * video.streams.video[0].average_rate)):
            packet.stream = stream
            output.mux(packet)
    return path


def stills(clip, folder, shares):
    """Frames from so far through a clip, as photos. Enrolling from the clip itself costs far more."""
    pictures = list(frames(clip))
    for share in shares:
        path = folder / f"{clip.parent.name}-{clip.stem}-{share}.jpg"
        cv2.imwrite(path, pictures[int(share * len(pictures))])
        yield path


def nobody(count):
    return [np.full((160, 160, 3), GREY, np.uint8)] * count


def to_and_fro(pictures, count):
    return ((pictures + pictures[::-1]) * count)[:count]


def dimmed(pictures, share, noise):
    grains = np.random.default_rng(0).normal(0, noise, (7, 600, 800)).astype(np.float32)
    for count, grey in enumerate(pictures):
        dim = cv2.addWeighted(grey, share, grains[count % len(grains)], 1, 0, dtype=cv2.CV_8U)
        yield cv2.cvtColor(dim, cv2.COLOR_GRAY2BGR)


def track(data, name):
    return list(frames(data / f"chokepoint/{name}.mp4"))


def tailgater(data):
    """A small, soft face beside a resident's."""
    resident, other = track(data, "P1E/0001/S2_C1"), track(data, "P2E/0003/S1_C2")
    resident, other = to_and_fro(resident[len(resident) // 2 :], 75), to_and_fro(other[: len(other) // 2], 75)
    for step in range(75):
        picture = np.full((360, 640, 3), GREY, np.uint8)
        picture[60:300, 40 + step : 280 + step] = cv2.resize(resident[step], (240, 240))
        if 15 <= step < 65:
            small = cv2.resize(other[step], (80, 80), interpolation=cv2.INTER_AREA)
            picture[100:180, 420 + step : 500 + step] = cv2.GaussianBlur(small, (0, 0), 1)
        yield picture


def follower(data):
    return (
        nobody(15) + track(data, "P1E/0009/S1_C3") + nobody(75) + track(data, "P1E/0016/S1_C3") + nobody(15)
    )


def side_by_side(data):
    return map(np.hstack, zip(track(data, "P2E/0012/S1_C2"), track(data, "P2E/0026/S1_C2"), strict=False))


def hoodie(clip):
    """Out of focus, the skull on this person's chest passes for a face."""
    return ([cv2.GaussianBlur(picture, (0, 0), 2.5) for picture in frames(clip)] * 3)[: 4 * FPS]


def dawn(person):
    """The light rises over 15 s on someone motionless."""
    chance = np.random.default_rng(0)
    for level in np.r_[np.linspace(0.01, 1, 15 * FPS), np.ones(2 * FPS)]:
        noise = 2 * chance.standard_normal((*person.shape[:2], 1), np.float32)
        yield np.clip(person * np.float32(level) + noise, 0, 255).astype(np.uint8)
