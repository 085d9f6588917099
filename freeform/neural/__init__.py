"""Networks that find lenses in survey cutouts, and estimate their mass. They need an extra."""
