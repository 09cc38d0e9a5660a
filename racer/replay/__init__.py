"""From steps to stored transitions, and from those to batches."""
