"""The second step of the classic engine's calibration, after fit_calibration.py has written gradients.json.

usage: python tools/adapt_classic_calibration.py DATA

The first step compares visits that are weeks apart. Hand-made features also see the light, so strangers come
closest on the day of enrolment, and the enrolled themselves stray far on other days. This allows for both.
"""

from pathlib import Path

import numpy as np
import typer

from visaged.engine import load_engine
from visaged.evaluation import calibrating
from visaged.evaluation.footage import all_looks, labelled_files
from visaged.plugins import no_progress
from visaged.settings.root import Settings
from visaged_plugins.features.gradients import CALIBRATION_FILE

OWN_SHARE = 0.9  # of enrolled people's visits on other days must come too near to make a stranger


def main(data: Path) -> None:
    settings, portals = Settings(engine="classic"), data / "chokepoint"
    engine, recognition = load_engine(settings), settings.recognition
    calibration = engine.extractor.calibration
    assert calibration

    def trials(enrol: str, folders: list[str], scan: str) -> calibrating.Trials:
        enrolled = calibrating.enrolled_from(labelled_files([portals / "P1E"], enrol), engine, recognition)
        clips = labelled_files([portals / folder for folder in folders], scan)
        return calibrating.trials(
            enrolled, list(all_looks(clips, engine, recognition, no_progress)), calibration
        )

    same_day, other_days = trials("S1_*", ["P1E"], "S2_*"), trials("S1_C1.mp4", ["P2E", "P2L"], "S1_*")
    for share in (0.01, 0.001):
        print(
            f"Held-out pairs within {share:.1%}:", calibrating.cross_validated(calibration, same_day, share)
        )
    own = [
        min(far for _, far in pair.distances) for pair in other_days.pairs if pair.visitor == pair.enrolled
    ]
    constants = {
        "margin": calibrating.with_margin(calibration, same_day).margin,
        "stranger": float(np.quantile(own, OWN_SHARE)),
    }
    calibration.model_copy(update=constants).write(CALIBRATION_FILE)


if __name__ == "__main__":
    typer.run(main)
