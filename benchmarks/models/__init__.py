"""The parts of `model_speed.py`."""
