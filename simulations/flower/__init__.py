"""The same apps under `flwr run`, on the simulation runtime that Flower builds on Ray."""
