"""Predict-the-shape exercises. They need only a lesson, and no torch."""
