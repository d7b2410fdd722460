"""The machinery behind `inasmuch.surprisal`. Nothing here is public."""
