"""Captures a program as TorchScript."""
