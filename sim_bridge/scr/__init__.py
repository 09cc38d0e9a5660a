"""The SCR protocol, from the side of the client."""
