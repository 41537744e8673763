"""From a station's settings to its broker's address and login."""

import ssl
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.station.settings import Settings, secret_from

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


def broker_address(settings: Settings) -> BrokerAddress | None:
    """None if MQTT is off."""
    text = "mqtt://127.0.0.1" if settings.mqtt is None else settings.mqtt.get_secret_value().strip()
    if text.casefold() == "off":
        return None
    try:
        url = urlsplit(text)
        port = DEFAULT_PORTS[url.scheme] if url.port is None else url.port
        if (
            url.scheme not in DEFAULT_PORTS
            or not url.hostname
            or not port
            or url.path.strip("/")
            or url.query
            or url.fragment
        ):
            raise ValueError
        url.hostname.encode("idna")
    except (ValueError, KeyError):
        raise UserError("--mqtt is not a broker's URL. Write mqtt://HOST:PORT, mqtts://HOST:PORT or off.") from None
    if url.scheme == "mqtt" and (settings.mqtt_ca or settings.mqtt_cert or settings.mqtt_key):
        raise UserError("Certificates are set, but --mqtt is not encrypted. Write it as mqtts://HOST:PORT.")
    username = unquote(url.username) if url.username else settings.mqtt_username
    password = (
        unquote(url.password) if url.password else secret_from(settings.mqtt_password, settings.mqtt_password_file)
    )
    if password and not username:
        raise UserError("An MQTT password is set without a user name. Write --mqtt mqtt://USER@HOST.")
    return BrokerAddress(url.hostname, port, username, password, _tls(settings) if url.scheme == "mqtts" else None)


def _tls(settings: Settings) -> ssl.SSLContext:
    if settings.mqtt_key and not settings.mqtt_cert:
        raise UserError("mqtt_key is set without its certificate. Set mqtt_cert too.")
    reading: Path | None = settings.mqtt_ca
    try:
        context = ssl.create_default_context(cafile=settings.mqtt_ca)
        if settings.mqtt_ca:  # a CA made as `man mosquitto-tls` says lacks extensions that only the strict check needs
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if reading := settings.mqtt_cert:
            context.load_cert_chain(reading, settings.mqtt_key, password="")  # never prompt an unattended station
    except OSError as error:
        raise UserError(
            f"The certificate {reading} or its key cannot be loaded ({error}). Use unencrypted PEM."
        ) from None
    return context
