"""Settings of detection and recognition."""

from typing import Annotated

from pydantic import Field

from visaged.settings.section import PluginSection, Section

Share = Annotated[float, Field(ge=0, le=1)]
# Corners as (x, y), in shares of the picture's width and height.
Polygon = Annotated[tuple[tuple[Share, Share], ...], Field(min_length=3, max_length=100)]


class RecognitionSettings(Section):
    false_name_rate: float = Field(0.003, ge=1e-6, le=0.1)
    visit_gap: float = Field(10, ge=1, le=3600)
    min_face: int = Field(32, ge=24, le=1000)
    rate: float = Field(5, ge=2, le=30)
    learn: bool = True


class ModelChoice(PluginSection):
    type: str
