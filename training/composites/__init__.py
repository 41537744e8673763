"""New scenes with exact masks, assembled from cut-outs of labelled photos and from drawn things."""
