"""Results in the formats of other tools. Each format's module has `contents(request)`."""
