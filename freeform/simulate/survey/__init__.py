"""Survey cutouts of stars, galaxies and lenses, made quickly enough to train a network."""
