"""Training for the target. `learner.py` lists the steps."""
