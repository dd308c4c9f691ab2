"""The learner and the heads as scikit-learn estimators."""
