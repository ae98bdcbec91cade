"""A hand-made descriptor: which way the edges run, cell by cell."""

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Floats, Pixels
from visaged.settings.section import Section
from visaged_plugins.histograms import gradient_histograms


class Gradients:
    name = "gradients-0"
    calibration = None

    class Options(Section):
        pass

    def __init__(self, options: Options, context: ModelContext) -> None:
        pass

    def extract(self, crop: Pixels) -> Floats:
        grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), (56, 56), interpolation=cv2.INTER_AREA)
        histograms = gradient_histograms(grey.astype(np.float32), 10).ravel()
        return histograms - histograms.mean()
