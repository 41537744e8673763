"""The recogniser: DINOv2 small, taught by SigLIP 2 to put each patch of a food beside its name."""
