"""Every setting, its file, the presets, and their layering."""
