"""What `signal`, `ndimage` and `cv` share: `sums` handles types, and `planes` below it axes."""
