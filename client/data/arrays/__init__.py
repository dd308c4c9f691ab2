"""Readers of bare matrices: NumPy, MATLAB and svmlight."""
