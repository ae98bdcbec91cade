"""What can keep a camera that is up from doing all its work, and what to do about it."""

from typing import Literal

CameraFault = Literal["distorted", "no_usable_face", "substream_differs"]
OptionalModel = Literal["bodies", "liveness"]

EXPLANATIONS: dict[CameraFault, str] = {
    "distorted": "faces are squeezed or stretched, so they name no one: set the camera's `aspect` to the "
    'true proportions of its view, such as "16:9"',
    "no_usable_face": "it sees movement but no usable face: aim it at faces and from nearer, add light, "
    "check its zones and masks, and set `rotate` or `aspect` if the picture is turned or squeezed",
    "substream_differs": "its substream shows another view, so it is not used: check the channel in its URL",
}
WITHOUT: dict[OptionalModel, str] = {
    "bodies": "with no body detector, people who show no face pass unseen, and a dog may count as a stranger",
    "liveness": "with no liveness model, a photo passes for the person whom it shows",
}
