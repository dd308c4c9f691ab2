"""The methods that the CAMDOT paper compares with."""
