"""Running a study's sites and server on one machine."""
