"""Detectors of anomalies and unknown classes, and the heads that a model stores."""
