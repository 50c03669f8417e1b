"""absl flags to library calls."""
