"""Stacking: boosted trees and a network score each row, and the scores join its coordinates.

A training row has the scores of models that were trained without it, so they flatter it no more
than a new row's do. The scores only move points: the answer is still the neighbours' vote.
"""
