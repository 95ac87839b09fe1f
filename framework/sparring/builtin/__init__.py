"""The settings and names of the built-in components, registered like any plugin's. No torch here."""
