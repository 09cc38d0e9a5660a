"""Other cars in training: cheap ghosts, and what rewards need to know about ghosts and real cars alike."""
