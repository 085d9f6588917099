"""What a frame's pixels say: the light in front of the lens, and the source behind it."""
