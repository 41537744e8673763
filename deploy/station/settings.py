"""A station's settings. Flags come before the environment (PLATEWATCH_NAME), and that before the TOML file."""

import difflib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.choices import BasisChoice, Trigger
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.meal_times import MealTime, parse_meal_times

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_STATION_LENGTH, MAX_STATIONS = 64, 256
MAX_CONFIG_BYTES = 1 << 20
OFF_WORDS = {"off", "no", "none", "null", "false", "disable", "disabled", "0", ""}
ON_WORDS = {"on", "yes", "true", "enable", "enabled", "1"}


def _fit_for_a_topic(name: str) -> str:
    if not (0 < len(name) <= MAX_STATION_LENGTH and name.isprintable()) or set(name) & set("/+#"):
        raise ValueError(f"a name has 1 to {MAX_STATION_LENGTH} printable characters, and none of / + #")
    return name


def _not_a_url(value: object) -> object:
    """Taken for a path, a camera's URL would put its password in messages and in a folder's name."""
    if re.match(r"\s*(rtsp|http|mqtt)s?:/", str(value), re.I):
        raise ValueError("name a file or folder, not a URL")
    return value


def _path_or_off(value: object) -> object:
    """Taken for a name, `off` would switch on what it was meant to switch off."""
    word = str(value).strip().casefold()
    if word in ON_WORDS:
        raise ValueError("name a file or folder, or write off")
    return None if word in OFF_WORDS else _not_a_url(value)


def _never_off(value: object) -> object:
    if value is not None and str(value).strip().casefold() in OFF_WORDS | ON_WORDS:
        raise ValueError("name a folder; the journal cannot be switched on or off")
    return value


AnyCase = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
UserPath = Annotated[Path, BeforeValidator(_not_a_url), AfterValidator(Path.expanduser)]
PathOrOff = Annotated[UserPath | None, BeforeValidator(_path_or_off)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


def _checked_meal_times(text: str) -> str:
    parse_meal_times(text)
    return text


def _region(value: object) -> object:
    parts = re.split(r"[\s,;%]+", value.strip(" %")) if isinstance(value, str) else value
    try:
        left, top, right, bottom = map(float, parts)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        left = top = right = bottom = 0
    if not (left >= 0 and left + 5 <= right <= 100 and top >= 0 and top + 5 <= bottom <= 100):
        raise ValueError("write left,top,right,bottom in percent of the frame, such as 0,0,60,100")
    return left, top, right, bottom


StationName = Annotated[Text, AfterValidator(_fit_for_a_topic)]
Region = Annotated[tuple[float, float, float, float], NoDecode, BeforeValidator(_region)]
# The rest belongs to the device, and is the same for all of its stations.
PER_STATION = set(
    "source fps realtime every_frame jsonl record record_s trigger pieces basis calibration region mask min_bite "
    "plate_gone_s max_meal_s meal_times mqtt_username mqtt_password mqtt_password_file mqtt_cert mqtt_key "
    "explain menu".split()
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PLATEWATCH_", env_ignore_empty=True, extra="forbid")

    source: Text | None = Field(None, repr=False)
    fps: float = Field(10, gt=0, le=1000)
    realtime: bool | None = None
    model: UserPath = STARTER_MODEL
    recogniser: PathOrOff = RECOGNISER
    menu: PathOrOff = None
    backend: Annotated[Backend, AnyCase] = Backend.AUTO
    precision: Annotated[Precision, AnyCase] = Precision.AUTO
    every_frame: bool = False
    station: StationName | None = None
    stations: dict[StationName, dict[str, Any]] = Field({}, repr=False, max_length=MAX_STATIONS)
    state_dir: Annotated[UserPath | None, BeforeValidator(_never_off)] = None
    jsonl: Annotated[str | None, BeforeValidator(_path_or_off)] = None
    mqtt: SecretStr | None = None
    mqtt_username: Text | None = None
    mqtt_password: SecretStr | None = None
    mqtt_password_file: UserPath | None = None
    mqtt_ca: PathOrOff = None
    mqtt_cert: PathOrOff = None
    mqtt_key: PathOrOff = None
    min_bite: float = Field(MealSettings.min_bite, gt=0, le=0.05)
    plate_gone_s: float = Field(MealSettings.plate_gone_s, ge=1, le=3600)
    max_meal_s: float = Field(MealSettings.max_meal_s, ge=10, le=24 * 3600)
    trigger: Annotated[Trigger, AnyCase] = Trigger.CONTINUOUS
    pieces: bool = False
    basis: Annotated[BasisChoice, AnyCase] = BasisChoice.AUTO
    calibration: PathOrOff = None
    region: Region = (0, 0, 100, 100)
    mask: PathOrOff = None
    record: PathOrOff = None
    record_s: float = Field(3600, gt=0, le=24 * 3600)
    dashboard: Text | None = None
    dashboard_password: SecretStr | None = None
    dashboard_password_file: UserPath | None = None
    metrics: Text | None = None
    explain: PathOrOff = None
    home_assistant: bool = False
    meal_times: Annotated[str, AfterValidator(_checked_meal_times)] | None = None
    seat_plan: PathOrOff = None
    keep_days: int | None = Field(None, ge=1, le=15_000)

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`load_settings` reads the environment itself, to put it between the flags and the file."""
        return (init_settings,)

    def of_each_station(self) -> list["Settings"]:
        if self.stations and (self.station or self.source or self.record or self.jsonl not in (None, "-")):
            raise UserError("With several stations, set `source`, `record` and `jsonl` for each, and no `station`.")
        if self.stations and self.explain:
            raise UserError("With several stations, set `explain` for each, to a folder of its own.")
        shared = {name: value for name, value in self if name in self.model_fields_set}
        each = []
        for name, written in self.stations.items():
            own = {key.lower().replace("-", "_"): value for key, value in written.items()}
            if others := sorted(own.keys() - PER_STATION):
                raise UserError(f"The station {name!r} cannot have its own {others[0]!r}. See docs/site.md.")
            each.append(_validated(shared | own | {"station": name, "stations": {}}, f" for the station {name!r}"))
        return each or [self]

    def meal_times_by_station(self) -> dict[str | None, tuple[MealTime, ...]]:
        """Under None: for any other."""
        written = {each.station: each.meal_times for each in self.of_each_station()} | {None: self.meal_times}
        return {name: parse_meal_times(text) for name, text in written.items() if text}

    @property
    def rules(self) -> MealSettings:
        return MealSettings(self.min_bite, self.plate_gone_s, self.max_meal_s)


def load_settings(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    if cameras := given.pop("camera", None):
        given["stations"] = {name: {"source": source} for name, _, source in (text.partition("=") for text in cameras)}
        if len(given["stations"]) < len(cameras) or not all(own["source"] for own in given["stations"].values()):
            raise UserError("Write each --camera as NAME=SOURCE, with a name of its own.")
    # Other empty variables count as not set. This one would open the page, as after a failed $(cat FILE).
    blank = {"dashboard_password": ""} if os.environ.get("PLATEWATCH_DASHBOARD_PASSWORD") == "" else {}
    written = _read_config(config) if config else {}
    try:
        return _validated({**blank, **written, **EnvSettingsSource(Settings)(), **given})
    except SettingsError:
        raise UserError("PLATEWATCH_STATIONS is not JSON. List stations in a settings file instead.") from None


def settings_from_flags(flags: Mapping[str, Any]) -> Settings:
    """For commands on photos, to which a station's environment does not apply."""
    return _validated({name: value for name, value in flags.items() if value is not None})


def _validated(values: Mapping[str, Any], whose: str = "") -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        raise UserError(f"Bad setting{whose}. {describe_invalid(error)}.") from None


def secret_from(value: SecretStr | None, path: Path | None) -> str | None:
    """None only if neither is set: a blank one is a slip, and must not pass for a wish to have no login."""
    if path is not None:
        secret, origin = _read_password(path), f"The password file {path}"
    elif value is not None:
        secret, origin = value.get_secret_value(), "A password in the settings or the environment"
    else:
        return None
    if not any(character.isprintable() and not character.isspace() for character in secret):
        raise UserError(f"{origin} is empty. Put the password in it, or leave the setting out.")
    return secret


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UserError(f"The password file {path} cannot be read: {cause}.") from None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(
                f"The settings file {path} is over {MAX_CONFIG_BYTES} bytes. Check that it is the right file."
            )
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"The settings file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The settings file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"The settings file {path} is not valid TOML: {error}.") from None
    if not written:
        raise UserError(f"The settings file {path} sets nothing. Check that it is the right file.")
    values = {key.lower().replace("-", "_"): value for key, value in written.items()}
    if len(values) < len(written):
        raise UserError(f"The settings file {path} gives one setting twice, in two spellings. Remove one.")
    for key in values.keys() - Settings.model_fields.keys():
        close = difflib.get_close_matches(key, Settings.model_fields, 1)
        advice = f"Did you mean {close[0]!r}?" if close else "docs/running.md lists them."
        raise UserError(f"The settings file {path} has the unknown key {key!r}. {advice}")
    return values
