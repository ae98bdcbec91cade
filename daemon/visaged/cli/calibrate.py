"""`calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from visaged.cli.options import Json
from visaged.cli.output import print_json, progress_bars, results

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def calibrate(
    settings: "Settings",
    folder: Annotated[Path, Argument(help="One subfolder a person, with a clip or photo for each visit.")],
    json: Json = False,
) -> None:
    """Refit the thresholds on your own labelled footage."""
    from dataclasses import replace

    from visaged.engine import calibration_path, load_engine
    from visaged.evaluation import calibrating
    from visaged.evaluation.footage import all_looks, labelled_files
    from visaged.evaluation.visits import first_of_each

    files, recognition = labelled_files([folder]), settings.recognition
    with progress_bars() as progress:
        engine = load_engine(settings, progress, optional=())
        shipped = engine.extractor.calibration
        engine = replace(engine, calibration=shipped)
        enrolled = calibrating.enrolled_from(first_of_each(files), engine, recognition)
        visits = list(all_looks(files, engine, recognition, progress))
    calibration = shipped or calibrating.strengths(visits)
    trials = calibrating.trials(enrolled, visits, calibration)
    # A shipped tail was measured far deeper than anyone's own footage reaches, so it is only shifted.
    calibration = shipped or calibrating.with_tails(calibration, trials)
    calibration = calibrating.with_margin(calibration, trials)
    held_out = calibrating.cross_validated(calibration, trials, share=0.01)

    path = calibration_path(settings, engine.extractor)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    calibration.write(path)
    if json:
        print_json({"path": str(path), "held_out_at_1%": held_out.as_record(), **calibration.model_dump()})
        return
    results.print(f"Calibrated on {len(trials.visits)} visits by {len(trials.people)} people.")
    results.print(f"At a threshold meant to pass 1% of other people, held-out visitors gave {held_out}.")
    results.print(f"Saved as {path}; delete it to go back. Restart the daemon to use it.")
