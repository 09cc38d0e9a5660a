"""Many runs, over seeds, presets and settings."""
