"""Which names suggest a credential, and which values could be one."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any


class Hint(IntEnum):
    """What a value's name says about it."""

    NONE = 0
    AMBIGUOUS = 1
    """The name has everyday meanings too, as in ``from_token="USDC"``."""
    SECRET = 2


_SUFFIX = r"(_(hash|value|string|header|base|base_?64|pem|json|confirm(ation)?)|_?[0-9]+)?$"
_SECRET_NAME = re.compile(
    r"(pass_?(word|wd|phrase|code)s?|secrets?|credentials?|(api|access|auth|bearer|refresh|session)_?tokens?"
    r"|(api|access|private|secret|signing|encryption|auth|account|client|license|master|session|ssh)_?keys?"
    r"|(^|_)(pwd|pass|jwt|otp|pin|cvv|cvc))" + _SUFFIX
)
_AMBIGUOUS_NAME = re.compile(r"(token|authorization|cookies?|(^|_)(auth|bearer))" + _SUFFIX)
_CONNECTION_NAME = re.compile(r"(connection_?string|(^|_)dsn)" + _SUFFIX)
_HARMLESS_NAME = re.compile(
    r"(^|_)((max|min|num|per|page|next|stop|eos|bos|pad)_token|(map|gpio|location)_pin"
    r"|(boarding|season|day|parking|first|second)_pass|prior_auth(orization)?)$"
)
_SETTING_NAME = re.compile(
    r"(^|_)(requires?d?|use|has|is|needs?|allow|enable|disable|skip|show|hide|force|reset|rotate|revoke|delete"
    r"|send|include|check|verify|expire|generate)_"
)
_DESCRIPTIVE_NAME = re.compile(
    r"(^|_)(user|username|login|name|id|arn|email|mode|type|kind|method|scheme|provider|algorithm|role|scope"
    r"|admin|group|owner|host|port|region|domain|path|version|description|length|ttl|expire|at|in|day|action"
    r"|namespace|policy|permission|env|environment)s?$"
)
_SETTING = re.compile(
    r"|[0-9]{1,2}|[yn*]|yes|no|true|false|on|off|none|null|never|always|required|optional|(en|dis)abled"
    r"|auto|all|include|omit|same-origin",
    re.IGNORECASE,
)
_WORD = r"(?:[a-z]{0,3}[A-Z]{2,8}|[A-Z]?[a-z]{1,11}(?:[A-Z][a-z]{2,11})?)"
_EVERYDAY = re.compile(
    rf"(?=.{{1,20}}$)(?!.*(?i:secret|passw)){_WORD}(?:[_./:-](?<!:){_WORD}){{0,2}}"
    r"|(?=.*[A-Z]{2})[A-Z0-9]{2,6}|(?i:o?auth[0-9]|x509|2fa|md5|saml2|s?sha-?[0-9]+|scram-sha-[0-9]+)"
    r"|\W+|-?[0-9]{1,5}(?:\.[0-9]+)?|0x[0-9a-fA-F]{40}|[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?:/[0-9]+)?"
    r"|[\w.+*-]+@[\w-]+(?:\.[a-z]+)+|~?(?:/[a-z0-9_.-]+)+|https?://[\w.:-]+(?:/[a-z_.-]*)*"
)
"""Words, tickers, schemes, small numbers, and the addresses of contracts, hosts, people and files."""
_HEADER_VALUE = re.compile(
    r"(?i:bearer|basic|token|bot|digest|apikey|aws4\S*) \S*(?:$|=)|[\w.-]+=|-----BEGIN "
)
_PLAIN_URL = re.compile(r"[\w+]+://(?:[\w.-]*:\w[\w%-]*@)?[\w.:,-]+(?:/[\w./-]*)?(?:\?[\w=&-]*)?")
_PAIR_NAMES = ("name", "Name", "key", "Key", "ParameterKey")
PAIR_VALUES = ("value", "Value", "ParameterValue")


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+", "_", name).strip("_").lower()


@lru_cache(maxsize=4096)
def hint_of(name: str, around: Hint = Hint.NONE) -> Hint:
    """What a name suggests. It inherits the hint `around` it, unless it only describes, like ``user``."""
    words = _words(name[-80:])
    if _HARMLESS_NAME.search(words):
        return Hint.NONE
    if _SECRET_NAME.search(words):
        return Hint.AMBIGUOUS if _SETTING_NAME.search(words) else Hint.SECRET
    if _CONNECTION_NAME.search(words):
        return Hint.SECRET
    if _AMBIGUOUS_NAME.search(words):
        return max(Hint.AMBIGUOUS, around)
    return Hint.NONE if around and _DESCRIPTIVE_NAME.search(words) else around


def pair_name(parts: Mapping[str, Any]) -> str:
    """The name in a pair such as ``{"name": "DB_PASSWORD", "value": …}``, or nothing."""
    return next((name for key in _PAIR_NAMES if isinstance(name := parts.get(key), str)), "")


def could_be_credential(text: str, hint: Hint, name: str = "") -> bool:
    """Whether a whole value is hidden, given the hint of its name. A setting such as "no" never is."""
    if not hint or _SETTING.fullmatch(text):
        return False
    if _CONNECTION_NAME.search(_words(name[-80:])):
        # The host is what the reviewer decides on, and a mask can cover the password of a plain URL.
        return not _PLAIN_URL.fullmatch(text)
    if hint is Hint.SECRET or _HEADER_VALUE.match(text):
        return True
    word = text.strip()
    return len(word.split(maxsplit=1)) == 1 and not (len(word) <= 200 and _EVERYDAY.fullmatch(word))
