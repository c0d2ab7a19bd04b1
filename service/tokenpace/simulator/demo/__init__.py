"""`tokenpace demo`: a whole site from simulated data."""
