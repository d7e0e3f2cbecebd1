"""What `signal`, `ndimage` and `cv` share."""
