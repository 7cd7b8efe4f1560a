"""Running a problem at enough sizes to cover its ranges, and making a report of the runs."""

from shapewise.checker.exploring.reporting import explore
from shapewise.checker.exploring.widths import widths_of

__all__ = ["explore", "widths_of"]
