"""A count out of a total, with its uncertainty."""

from typing import NamedTuple

from scipy.stats import binomtest


class Rate(NamedTuple):
    events: int
    of: int

    @property
    def share(self) -> float:
        return self.events / self.of if self.of else 0

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%. It takes the trials as independent, so it is on the narrow side."""
        low, high = binomtest(self.events, self.of).proportion_ci() if self.of else (0, 1)
        return float(low), float(high)

    def as_record(self) -> dict[str, object]:
        return {"count": self.events, "of": self.of, "share": self.share, "interval": self.interval}

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.events} of {self.of}, {self.share:.2%} ({low:.2%} to {high:.2%})"
