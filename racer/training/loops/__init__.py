"""The outer loops of training, and what they share."""
