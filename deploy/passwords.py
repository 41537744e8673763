"""Keeping what may be a password out of messages, even where a URL is mistyped or given in the wrong place."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

HIDDEN = "<address hidden>"
SIGNS = (
    r":(?!\\).*@",  # a login, whatever became of the scheme; not a Windows drive
    r"^[^/]*@([\w.-]+[:/]|\d+\.\d+\.)",  # the tail of one, cut off by a space
    r"\w\w:/+[^/?]+[/?].",  # some cameras take their login in the path or the query
    r"\w\w:/+[^/?]*:(?!\d+/?$)",  # a login without its host
    r"^(rtsp|http|mqtt)s?\W+.*[:@?=].*[/@?=]",  # a scheme with the wrong marks after it
    r"(pass|passwd|password|pwd|token|key|auth)=",
)


def may_hold_password(text: str) -> bool:
    return any(re.search(sign, text, re.I | re.S) for sign in SIGNS) and not os.path.lexists(text)


def without_passwords(message: str, arguments: Iterable[str]) -> str:
    """Hide each such argument, also as a path or in quotes, which is how libraries repeat it."""
    values = (re.sub(r"^--[\w-]+=", "", argument) for argument in arguments)
    secrets = filter(may_hold_password, values)
    plain = {form for text in secrets for form in (text, text.partition("=")[0], str(Path(text)))}
    forms = {form for text in filter(may_hold_password, plain) for form in (text, repr(text)[1:-1])}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, HIDDEN)
    return message
