"""A spread of frames from a folder, a video or a camera."""

from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.sources import open_source
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photos import list_photos, read_photo
from platewatch.deploy.media.pictures import fit_within
from platewatch.deploy.progress import with_progress
from platewatch.deploy.sampling import spread

LIVE_INTERVAL_S = 0.5
KEPT_PX = 1280


def sample_frames(source: str, count: int, prompt: str = "Serve and eat a meal in view") -> list[Bgr]:
    if Path(source).is_dir():
        folder = Path(source) / "images" if (Path(source) / "images").is_dir() else Path(source)
        photos = spread(list_photos(folder), count)
        return [fit_within(read_photo(photo), KEPT_PX) for photo in with_progress(photos, "Reading photos")]
    kept: list[Bgr] = []
    with open_source(source, fps=10, realtime=False) as opened:
        is_live, interval_s, next_s = opened.kind == "live", 0.0, -np.inf
        for frame in with_progress(opened.frames, prompt if is_live else "Reading frames"):
            if frame.fault:
                raise UserError(f"The source {opened.name} stopped during calibration. Check it, and start again.")
            if frame.image is None or frame.time_s < next_s:
                continue
            kept.append(fit_within(frame.image, KEPT_PX))
            if is_live and len(kept) == count:
                break
            if len(kept) == 2 * count:  # a recording's length is not known, so the spacing widens as it goes on
                kept, interval_s = kept[::2], frame.time_s / count
            next_s = frame.time_s + (LIVE_INTERVAL_S if is_live else interval_s)
    return spread(kept, count)
