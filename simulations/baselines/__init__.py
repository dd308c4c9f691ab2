"""The methods that CAMDOT is compared with."""
