"""The ways to get H0 from the observer's files."""
