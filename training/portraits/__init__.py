"""Makes the two small classifiers that validate a portrait: one for animals, one for mouth and eyes."""
