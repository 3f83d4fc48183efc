"""Voting, tuning, learned distances and calibration, as functions of arrays."""
