"""The numbers that an ensemble implies: images, delays and profiles."""
