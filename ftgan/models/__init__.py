"""The networks and their files: `generators`, `recognizers`, `storage` and `graphs`."""
