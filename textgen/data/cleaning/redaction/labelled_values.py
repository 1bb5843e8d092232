"""Detecting values that are labelled as a password, a PIN, a security code or a key.

A label is followed by a connector, such as ":" or "is", and then by its value. The more common the
label is in ordinary prose, the less the value may resemble a word.
"""

import re
from collections.abc import Iterator

import numpy as np

from textgen.data.cleaning.redaction.anchors import NON_ASCII_LABELS
from textgen.data.cleaning.redaction.spans import Category, PrivateSpan, get_left_context
from textgen.text.vocabulary import REDACTION_MARK

_MIN_PASSWORD_LENGTH = 4
_MIN_KEY_LENGTH = 6
_MIN_PASSPHRASE_WORDS = 3

# A label starts a word, or a part of an identifier such as "db_pin" or "apiKey".
_WORD_START = r"(?:(?<![^\W_])|(?-i:(?<=[a-z])(?=[A-Z]))|(?<=api)|(?<=secret)|(?<=access))"
# Each alternative must start with one of the prefixes in `anchors`.
_LABEL = re.compile(
    rf"""(?P<non_ascii>{"|".join(NON_ASCII_LABELS)})
      | (?:
            (?P<password>pass(?:word|wd|phrase|code|wort)|kennwort|wachtwoord
                |(?<=mot\ de\ )passe|{_WORD_START}senha)
          | {_WORD_START}(?:
                (?P<abbreviation>pass|pwd?)
              | (?P<pin>pin(?:[ _-]?(?:code|number|no\b\.?))?)
              | (?P<card_code>cv[vc]2?|otp)
              | (?P<code>code)
              | (?P<key>key|secret|token)
            )
        )(?![^\W_])""",
    re.VERBOSE | re.IGNORECASE,
)
_CONNECTOR = re.compile(
    r"""["'*]{0,2}
    (?P<qualifier>  # as in "the password for the router is"
        (?:\ (?:for|to|of|on|at|in|für|pour|du|de|del|da|do|от|для)(?:\ [\w'’.@-]{1,30}){1,4}?)??
        (?:\ \([^()\n\0]{1,30}\))?
    )
    (?:
        [ \t]{0,20}(?P<assignment>:=|=>|->|[:：=]|(?<=\ )[-–—](?=\ ))(?:\*\*)?[ \t]{0,20}
        (?P<line_break>\n[ \t]{0,20})?
      | (?P<copula>['’]s|\ (?:is|was|will\ be|should\ be))(?:\ (?:now|still|just|actually))?
        (?:\ (?:set|changed|reset)\ to)?[:,]?\ {1,3}
      | (?P<weak_copula>
            (?:\ (?:has\ been\ )?(?:set|changed|reset))?\ to[ ]
          | \ (?:ist|lautet|est|es|é|è):?\ |\ ?[是为為は는은][:：]?\ ?
        )
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# What can precede a value if there is no connector: a space, or a question and its answer's start.
_GAP = re.compile(r"(?i)\?\s{1,2}(?:[^\W\d][\w ]{0,20}: )?(?:it['’]?s |it is )?|,? ?#?")
_VALUE = re.compile(
    r"""["“'‘`«](?P<quoted>[^\n\0]{1,200}?)["”'’`»](?!\w)
      | (?P<bare>(?:[^\s\0"，。、&;,]|[&;,](?!\w{1,30}=)){1,128}+)""",
    re.VERBOSE,
)
_TRAILING_PUNCTUATION = ".,;:?)]}'’”…"
_PRECEDING_VALUE = re.compile(r"(?<!\S)(?P<value>\S{4,40}) is (?:your|my|the|our) (?:\w+ ){0,2}\Z")

# Passwords
_PASSWORD_FEATURE = re.compile(r"\d|[a-z][A-Z]|[@#$%^&*+=~_]|\w[!?]+\w")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{6,}|\d{5,}")
_NOT_A_SECRET = re.compile(
    rf"""(?i:.*(?:{REDACTION_MARK}|://).*|[\W_x]+)  # already hidden, or a URL
      | \$\{{.*|\$[A-Z_]+|[<{{\[].*|%\(?[a-z_)]+  # a placeholder
      | [A-Za-z_][\w.]*[(\[][\w.,]*|[a-z_]+(?:\.[A-Za-z_]+)+  # an expression in source code
      | (?i:(?:[a-z]+_)*(?:password|key|token|secret)(?:_[a-z]+)*)  # a variable
      | \d{{1,3}}(?:-\d{{1,3}})?(?:[+%]|st|nd|rd|th|-[a-z-]+)?  # a quantity
      | \d\d?:\d\d(?i:[ap]m)?|\d{{1,4}}[/-]\d\d?[/-]\d{{2,4}}  # a time or a date
    """,
    re.VERBOSE,
)
_FUNCTION_WORDS = frozenset(
    """
    a about after again all also always an another any anything are as at be because been before
    behind being below by can could do does down each even ever every everything far for from had
    has have he her here him his how i in inside into is it its just like may me mine more most much
    must my never no none not nothing now of off often on once one only or our ours out over quite
    rather same she should so some something somewhere still than that the their them there these
    they this those to too under up us very was way we were what whatever when where which who why
    will with without would yet you your yours
    """.split()  # noqa: SIM905  # a list literal would take a line for each word
)
# Words that describe a password, or that stand for one in source code.
_DESCRIPTIVE_WORDS = frozenset(
    """
    bad blank broken case-sensitive clear common complex correct different difficult easy empty
    enough false fine forgotten given gone good great hard hidden important incorrect insecure
    invalid kept key known long lost mandatory necessary new nil null obvious ok okay old optional
    private public ready required reset right safe secret secure sensitive sent set short shown
    simple spoken stolen str string strong text true unique unknown useless valid visible weak
    written wrong yes
    """.split()  # noqa: SIM905  # a list literal would take a line for each word
)
_INFLECTED_WORD = re.compile(r"\w{2,}(?:ed|ing|ly|[ai]ble)")
_PLAIN_PHRASE = re.compile(
    r"""(?P<phrase>[^\W\d_]{1,40}+(?:[ -][^\W\d_]{1,40}+){0,7}?)
    (?=[.,;!)]*+[ \t]*+(?:[\n\0]|\Z)|[.,;!)]++\ |\ [(-]
      |\ (?:and|but|if|btw|lol|ok|thanks|all\ (?:lower|one|caps)|no\ (?:caps|spaces)|by\ the)\b)
    """,
    re.VERBOSE | re.IGNORECASE,
)

# PINs and codes
_CODE_VALUE = re.compile(
    r"""["“'‘]?(?P<value>\d(?:[ -]\d){3,7}|\d\d\ \d\d|\d{3}\ \d{3}|(?=[A-Z-]{0,8}\d)[A-Z\d-]{3,24})
    (?![\w%]|[.,:/]\d|\ (?:[mck]?m|k?g|feet|ft|inches|miles|years|times|lines)\b)""",
    re.VERBOSE,
)
_CODE_QUALIFIER = re.compile(
    r"(?i)(?<![a-z])(?:security|verification|access|auth\w*|login|sign-in|recovery|backup|one-time"
    r"|2fa|secret|entry|unlock|door|gate|alarm|safe|lock|lockbox|padlock|keypad|garage|wi-?fi|your)"
    r"(?:[ _-]\w+)?[ _-]?\Z"
)
_PIN_QUALIFIER = re.compile(r"(?i)\b(?:my|your|his|her|our|new|card|bank|sim|atm|phone|with) \Z")

# Keys
_KEY_QUALIFIER = re.compile(
    r"(?i)(?:api|access|secret|private|auth|bearer|client|app|bot|session|refresh|licen[cs]e|product"
    r"|activation|encryption|signing|master|recovery|security|network|wi-?fi|wpa2?|ssh|jwt|aws)"
    r"[ _.-]?\Z"
)
_RANDOM_KEY = re.compile(
    r"(?!(?:.*[\W_])?[A-Za-z][a-z]{3,}(?:[\W_]|\Z))"  # no part of it is a word
    r"(?:(?=(?:\D*\d){2})[\w+/=.-]{8,}|(?=(?>.*?[a-z][A-Z]{2}){2})[\w+/=-]{16,})"
)
_LONG_STRING = re.compile(r"[\w+/=-]{16,}")
_PRIVATE_KEY_BLOCK = re.compile(
    r"(?<=PRIVATE )KEY(?: BLOCK)?-----\s{1,4}(?P<body>[A-Za-z\d+/=]{16,}(?:\s{1,4}[A-Za-z\d+/=]+)*)"
)


def find_labelled_values(text: str, label_positions: np.ndarray) -> Iterator[PrivateSpan]:
    """Yield the secrets of `text` whose labels start at one of `label_positions`."""
    for position in label_positions.tolist():
        if (label := _LABEL.match(text, position)) and (span := _find_value(text, label)):
            yield span


def _find_value(text: str, label: re.Match[str]) -> PrivateSpan | None:
    context = get_left_context(text, label.start())
    connector = _CONNECTOR.match(text, label.end())
    separator = connector or _GAP.match(text, label.end())
    assert separator is not None, "_GAP matches the empty string"
    if label["key"]:
        if block := _PRIVATE_KEY_BLOCK.match(text, label.start()):
            return PrivateSpan(*block.span("body"), Category.KEY)
        return _find_key(text, separator.end(), connector, context)

    if label.lastgroup in ("password", "abbreviation", "non_ascii"):
        category = Category.PASSWORD
        span = _find_password(text, separator.end(), connector)
        if not span and connector and not label["abbreviation"]:
            span = _find_plain_password(text, connector)
    elif _is_code_label(label, connector, context):
        category = Category.CODE
        span = _find_code(text, separator.end(), label, connector, context)
    else:
        return None
    return span or _find_preceding_value(label.start(), context, category)


def _read_value(text: str, position: int) -> tuple[str, int, bool]:
    """Return the value at `position`, its start, and whether it is quoted. It may be empty."""
    match = _VALUE.match(text, position)
    if not match:
        return "", position, False
    is_quoted = match["quoted"] is not None
    value = match["quoted"] if is_quoted else match["bare"].rstrip(_TRAILING_PUNCTUATION)
    if _NOT_A_SECRET.fullmatch(value):
        return "", position, False
    return value, position + is_quoted, is_quoted


def _find_password(text: str, position: int, connector: re.Match[str] | None) -> PrivateSpan | None:
    """Return the value at `position` if it is quoted or does not resemble a word."""
    value, start, is_quoted = _read_value(text, position)
    if connector and not connector["line_break"]:
        is_password = is_quoted or _PASSWORD_FEATURE.search(value)
    else:
        is_password = _LETTERS_AND_DIGITS.fullmatch(value)
    if is_password and len(value) >= _MIN_PASSWORD_LENGTH:
        return PrivateSpan(start, start + len(value), Category.PASSWORD)
    return None


def _find_plain_password(text: str, connector: re.Match[str]) -> PrivateSpan | None:
    """Return the words after `connector` if they end the clause and do not describe a password."""
    if connector["weak_copula"] or connector["line_break"]:
        return None
    match = _PLAIN_PHRASE.match(text, connector.end())
    if not match or len(match["phrase"]) < _MIN_PASSWORD_LENGTH:
        return None
    phrase = match["phrase"].lower()
    words = phrase.split()
    if _NOT_A_SECRET.fullmatch(phrase) or not _FUNCTION_WORDS.isdisjoint(words):
        return None
    is_description = len(words) < _MIN_PASSPHRASE_WORDS and not _DESCRIPTIVE_WORDS.isdisjoint(words)
    if is_description or (connector["copula"] and _INFLECTED_WORD.fullmatch(words[0])):
        return None
    return PrivateSpan(*match.span("phrase"), Category.PASSWORD)


def _is_code_label(label: re.Match[str], connector: re.Match[str] | None, context: str) -> bool:
    """Return whether `label` is not merely the word "code", as in "error code" or "zip code"."""
    if not label["code"] or _CODE_QUALIFIER.search(context):
        return True
    return bool(connector and _CODE_QUALIFIER.search(connector["qualifier"]))


def _find_code(
    text: str, position: int, label: re.Match[str], connector: re.Match[str] | None, context: str
) -> PrivateSpan | None:
    match = _CODE_VALUE.match(text, position)
    if not match:
        return None
    is_card_code = label["card_code"] or context.lower().endswith("security ")
    if len(match["value"]) < _MIN_PASSWORD_LENGTH and not is_card_code:
        return None
    # Without other evidence, "pin" can be a verb or a part of a connector.
    is_ambiguous = label[0] in ("pin", "Pin") and (not connector or connector["weak_copula"])
    if is_ambiguous and not _PIN_QUALIFIER.search(context):
        return None
    return PrivateSpan(*match.span("value"), Category.CODE)


def _find_key(
    text: str, position: int, connector: re.Match[str] | None, context: str
) -> PrivateSpan | None:
    value, start, is_quoted = _read_value(text, position)
    if len(value) < _MIN_KEY_LENGTH:
        return None
    is_key = bool(_RANDOM_KEY.fullmatch(value)) and bool(connector or not value.isdigit())
    if not is_key and _KEY_QUALIFIER.search(context):
        if connector and not connector["weak_copula"]:
            is_assigned = is_quoted or connector["assignment"] == "="
            is_key = bool(
                is_assigned or _PASSWORD_FEATURE.search(value) or _LONG_STRING.match(value)
            )
        else:
            is_key = bool(_LETTERS_AND_DIGITS.fullmatch(value))
    return PrivateSpan(start, start + len(value), Category.KEY) if is_key else None


def _find_preceding_value(label_start: int, context: str, category: Category) -> PrivateSpan | None:
    """Return the value in a sentence such as "493021 is your login code"."""
    match = _PRECEDING_VALUE.search(context)
    if not match or not (match["value"].isdigit() or _LETTERS_AND_DIGITS.fullmatch(match["value"])):
        return None
    context_start = label_start - len(context)
    return PrivateSpan(context_start + match.start(), context_start + match.end("value"), category)
