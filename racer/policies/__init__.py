"""What maps observations to actions, and the flat view of an environment that it acts in."""
