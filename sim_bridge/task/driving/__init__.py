"""How a driver meets the car: its interface, its actions and the aids."""
