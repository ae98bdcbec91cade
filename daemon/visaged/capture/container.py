"""`av.open`, behaving the same on every supported PyAV."""

import functools

import av

# PyAV 18 raises on metadata that is not UTF-8 unless told not to. PyAV 19 never does, and has no such option.
_LENIENT = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

open_container = functools.partial(av.open, **_LENIENT)
