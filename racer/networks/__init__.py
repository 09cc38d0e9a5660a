"""The networks as torch modules, and the steps that change their weights."""
