"""Pilots, which turn SCR telemetry into SCR controls on every tick. Nothing here has learned anything."""
