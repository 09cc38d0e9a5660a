"""The road: its map, the room beside it, its racing line, and tables to look them up in."""
