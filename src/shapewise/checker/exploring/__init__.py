"""Running a problem at enough sizes to cover its ranges, and making a report of the runs."""

from shapewise.checker.exploring.reporting import explore

__all__ = ["explore"]
