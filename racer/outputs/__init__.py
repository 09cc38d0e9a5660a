"""Reports, videos and exported drivers."""
