"""Devices, progress, messages and settings."""
