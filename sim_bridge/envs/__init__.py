"""The task as other libraries expect it."""
