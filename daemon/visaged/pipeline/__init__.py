"""The one way from packets to events, which `scan`, `run`, enrolment and the benchmarks all drive."""
