"""For visaged's own processes. A program that uses the library decides for itself what it is warned of."""

import warnings


def silence_pillow() -> None:
    """It warns of sizes that `read_photo` judges for itself, and of metadata that it passes over."""
    warnings.filterwarnings("ignore", module=r"PIL\.")
