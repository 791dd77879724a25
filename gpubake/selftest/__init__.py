"""Compares a device with the CPU on everything that has a kernel."""
