"""A station's settings. Flags come before the environment (PLATEWATCH_NAME), and that before the TOML file."""

import difflib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from deploy.errors import UserError, describe_invalid
from deploy.inference.backend import Backend, Precision
from deploy.meal.rules import MealRules

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_STATION_LENGTH = 64
MAX_CONFIG_BYTES = 1 << 20


def _fit_for_a_topic(name: str) -> str:
    if not (0 < len(name) <= MAX_STATION_LENGTH and name.isprintable()) or set(name) & set("/+#"):
        raise ValueError(f"a name has 1 to {MAX_STATION_LENGTH} printable characters, and none of / + #")
    return name


AnyCase = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PLATEWATCH_", env_ignore_empty=True, extra="forbid")

    source: Text | None = Field(None, repr=False)
    fps: float = Field(10, gt=0, le=1000)
    realtime: bool | None = None
    model: UserPath | None = None
    backend: Annotated[Backend, AnyCase] = Backend.AUTO
    precision: Annotated[Precision, AnyCase] = Precision.AUTO
    every_frame: bool = False
    station: Annotated[Text, AfterValidator(_fit_for_a_topic)] | None = None
    state_dir: UserPath | None = None
    jsonl: str | None = None
    mqtt: SecretStr | None = None
    mqtt_username: Text | None = None
    mqtt_password: SecretStr | None = None
    mqtt_password_file: UserPath | None = None
    mqtt_ca: UserPath | None = None
    mqtt_cert: UserPath | None = None
    mqtt_key: UserPath | None = None
    min_bite: float = Field(MealRules.min_bite, gt=0, le=0.05)
    plate_gone_s: float = Field(MealRules.plate_gone_s, ge=1, le=3600)
    max_meal_s: float = Field(MealRules.max_meal_s, ge=10, le=24 * 3600)

    @property
    def rules(self) -> MealRules:
        return MealRules(self.min_bite, self.plate_gone_s, self.max_meal_s)


def load_settings(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**{**(_read_config(config) if config else {}), **EnvSettingsSource(Settings)(), **given})
    except ValidationError as error:
        raise UserError(f"Bad setting. {describe_invalid(error)}.") from None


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
