"""From a station's settings to what is known of its camera's place."""

from platewatch.deploy.choices import Trigger
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.camera_file import read_calibration
from platewatch.deploy.perception.viewer import Placement
from platewatch.deploy.station.settings import Settings


def read_placement(settings: Settings) -> Placement:
    hidden = read_photo(settings.mask).max(axis=2) > 127 if settings.mask else None
    if hidden is not None and not 0 < hidden.mean() < 0.5:
        raise UserError(
            f"The mask {settings.mask} hides {hidden.mean():.0%} of the frame. Paint the fork white on black."
        )
    left, top, right, bottom = (percent / 100 for percent in settings.region)
    calibration = read_calibration(settings.calibration) if settings.calibration else None
    return Placement(calibration, (left, top, right, bottom), hidden, settings.trigger is Trigger.REQUEST)
