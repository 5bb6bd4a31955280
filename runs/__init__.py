"""Run definitions, shipped as package data."""
