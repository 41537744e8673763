"""Masks from tags alone, by class activation maps and InferCam (Sun, Zhang and Barnes, 2022)."""
