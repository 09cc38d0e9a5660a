"""Who takes part in a race, and in which car. Every command and environment makes its race here."""
