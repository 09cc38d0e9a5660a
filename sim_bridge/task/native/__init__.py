"""The terms of the default recipe, in C. Each has its twin in numpy, which explains it."""
