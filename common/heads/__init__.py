"""The networks that detect anomalies and unknown classes, and their stored form."""
