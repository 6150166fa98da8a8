"""What runs in ConvLab's own environment. Nothing here imports from the rest of this project."""
