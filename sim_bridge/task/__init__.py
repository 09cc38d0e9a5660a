"""What a driver sees and does, and how an episode is scored. Both transports share all of it."""
