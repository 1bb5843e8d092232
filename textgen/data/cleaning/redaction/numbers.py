"""Detecting card, account and phone numbers.

A pattern finds a candidate, and a library validates it. Many ordinary numbers are also valid phone
numbers, so the words before a candidate and the grouping of its digits count as well.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np

from textgen.data.cleaning.redaction.spans import Category, PrivateSpan, get_left_context

# How far a number can extend from the anchors of its cluster.
_MAX_LENGTH_BEFORE_ANCHOR = 16
_MAX_LENGTH_AFTER_ANCHOR = 48
_MIN_INTERNATIONAL_DIGITS = 8
_MIN_IBAN_LENGTH = 15
_MAX_LOTTERY_NUMBER = 70
# Regions whose national numbers start with 0. Others of that length are valid in one of these.
_TRUNK_PREFIX_REGIONS = ("GB", "FR", "DE", "AU", "IN", "JP", "NL", "IT", "ZA")

_SEPARATOR = "[ .\\-\xa0\u202f‑–]"  # between groups of digits
# A number is not part of a word, a price or a longer number. A comma may separate two fields.
_START = r"(?<![A-Za-z0-9+$£€¥])(?<!\d[.-])(?<!\b0,)"
_END = r"(?![A-Za-z0-9%]|[.-]\d)"
_CARD_DETAILS = r"(?:[ ,;|]{1,2}(?i:exp\w{0,4}\W{1,2})?[01]\d/(?:20)?\d\d(?:[ ,;|]{1,2}\d{3,4})?)?"
_EXTENSION = r"(?i:,?\ ?(?:x|ext\.?\ ?|extension\ )\d{1,5})?"

_CARD = re.compile(
    rf"(?=[2-6]){_START}(?P<number>\d{{4}}(?P<separator>{_SEPARATOR}?)"
    rf"(?:\d{{4}}(?P=separator)\d{{4}}(?P=separator)\d{{4}}|\d{{6}}(?P=separator)\d{{4,5}}))"
    rf"{_CARD_DETAILS}{_END}"
)
_IBAN = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]{4}){2,7}(?:[ -]?\w{1,3})?")
_SOCIAL_SECURITY_NUMBER = re.compile(rf"(?=\d){_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_PHONE = re.compile(
    rf"""(?=[\d(+]){_START}(?P<number>
        (?P<international>
            (?:\(?\+\ ?|00)[1-9]\d{{0,2}}\)?(?:{_SEPARATOR}?\(\d{{1,4}}\))?
            (?:(?:{_SEPARATOR}|/)?\d){{6,12}}
        )
      | (?P<north_american>
            (?:1{_SEPARATOR})?(?:\(\d{{3}}\){_SEPARATOR}?|[2-9]\d\d(?:{_SEPARATOR}|/))
            \d{{3}}{_SEPARATOR}\d{{4}}
        )
      | (?P<national>
            (?:\(0\d{{1,4}}\){_SEPARATOR}?|0[1-9]\d{{0,3}}(?:{_SEPARATOR}|/)?)
            (?:\d{{3,5}}{_SEPARATOR}?\d{{3,5}}|\d{{2,3}}(?:{_SEPARATOR}\d\d){{2,3}})
        )
      | (?P<chinese>1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}})
    ){_EXTENSION}{_END}""",
    re.VERBOSE,
)
_ANY_NUMBER = re.compile(
    rf"(?=[\d(]){_START}(?P<number>(?:\(\d{{2,4}}\) ?)?\d(?:{_SEPARATOR}?\d){{6,18}})"
    rf"{_EXTENSION}{_END}"
)

# Each of these two matches the end of the text before a number.
_LINKING_WORDS = (
    r"(?:\W{1,3}(?:me|us|him|her|them|back|on|at|is|was|s|no|nr|num|number|new|now|code)\b){0,4}"
    r"\W{0,4}\Z"
)
_PRIVATE_LABEL = re.compile(
    r"(?i)(?:\b(?:(?P<CARD>card|visa|mastercard|amex)"
    r"|(?P<ACCOUNT>account|acct|routing|ssn|social security|passport|iban)"
    r"|call|ring|text|dial|(?:reach|contact|message) (?:me|us|him|her|them)|reached|contact"
    r"|(?:tele|cell)?phone|t[eé]l|tel[eé]fon[eo]?|téléphone|mob|mobile|cell|landline|fax|whatsapp"
    r"|тел|телефон|(?:my|your|his|her|our|their|\w{1,20}['’]s|new|home|work|office) number)\b"
    rf"|电话|電話|手机){_LINKING_WORDS}"
)
_ORDINARY_LABEL = re.compile(
    r"(?i)\b(?:is[bs]n(?:-1[03])?|ean|upc|doi|sku|barcode|serial|part|model|order|invoice|ticket"
    r"|tracking|ref|reference|patent|version|build|scores?|total|sequence|were)\b" + _LINKING_WORDS
)
_NUMBER_LABEL_AFTER = re.compile(
    r"(?i) is (?:my|his|her|our|their) (?:\w+ )?(?:number|cell|mobile)"
)
_ORDINARY_FORMAT = re.compile(
    r"\d{4}([.-])\d\d?\1\d\d?(?: .*)?|\d\d?([./-])\d\d?\2\d{4}(?: .*)?"  # a date
    r"|(?:(?:1\d|20)\d\d[ –-]){1,3}(?:1\d|20)\d\d"  # years
    r"|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}"  # a decimal number, or an IP address
    r"|[01 ]+|[\d ]{1,4}(?: ?000){2,}|(?:\d+00 ){2,}\d+00"  # binary, or round numbers
    r"|\d{5}-\d{4}"  # a ZIP code
)
_CARD_ISSUER = re.compile(r"(?:[456]\d|35|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}")
_DIGIT_GROUP = re.compile(r"\d+")
_GROUP_BOUNDARY = re.compile(r"(?<=\w)(?:[ /-]|\Z)")

# Takes a candidate and the text before it. Returns the private span in the candidate, if any.
type _Validator = Callable[[re.Match[str], str], PrivateSpan | None]


def find_numbers(text: str, digit_clusters: np.ndarray) -> Iterator[PrivateSpan]:
    """Yield the private numbers of `text` that are near the positions `digit_clusters`."""
    detectors: list[tuple[re.Pattern[str], _Validator]] = [
        (_IBAN, _validate_iban),
        (_CARD, _validate_card),
        (_SOCIAL_SECURITY_NUMBER, _validate_social_security_number),
        (_PHONE, _validate_phone),
        (_ANY_NUMBER, _validate_labelled_number),
    ]
    for start, end in _merge_anchors(digit_clusters):
        for pattern, validate in detectors:
            position = start
            while match := pattern.search(text, position, end):
                span = validate(match, get_left_context(text, match.start()))
                if span:
                    yield span
                position = span.end if span else match.end()


def _merge_anchors(anchors: np.ndarray) -> Iterator[tuple[int, int]]:
    """Return the start and end of each range of text that can contain a number."""
    starts = np.maximum(anchors - _MAX_LENGTH_BEFORE_ANCHOR, 0)
    ends = anchors + _MAX_LENGTH_AFTER_ANCHOR
    has_gap = starts[1:] > ends[:-1]
    range_starts = np.append(starts[:1], starts[1:][has_gap])
    range_ends = np.append(ends[:-1][has_gap], ends[-1:])
    return zip(range_starts.tolist(), range_ends.tolist(), strict=True)


def _validate_labelled_number(match: re.Match[str], context: str) -> PrivateSpan | None:
    if _ORDINARY_FORMAT.fullmatch(match["number"]):
        return None
    if label := _PRIVATE_LABEL.search(context):
        return PrivateSpan(*match.span(), Category[label.lastgroup or Category.PHONE.name])
    if _NUMBER_LABEL_AFTER.match(match.string, match.end()):
        return PrivateSpan(*match.span(), Category.PHONE)
    return None


def _validate_social_security_number(match: re.Match[str], context: str) -> PrivateSpan | None:
    return None if _ORDINARY_LABEL.search(context) else PrivateSpan(*match.span(), Category.ACCOUNT)


def _validate_card(match: re.Match[str], context: str) -> PrivateSpan | None:
    digits = "".join(_DIGIT_GROUP.findall(match["number"]))
    if not _CARD_ISSUER.fullmatch(digits) or _ORDINARY_FORMAT.fullmatch(match["number"]):
        return None
    from stdnum import luhn

    return PrivateSpan(*match.span(), Category.CARD) if luhn.is_valid(digits) else None


def _validate_iban(match: re.Match[str], context: str) -> PrivateSpan | None:
    from stdnum import iban

    for candidate in _list_group_prefixes(match[0]):
        if len(candidate) >= _MIN_IBAN_LENGTH and iban.is_valid(candidate, check_country=False):
            return PrivateSpan(match.start(), match.start() + len(candidate), Category.ACCOUNT)
    # A mistyped IBAN still identifies the account.
    label = _PRIVATE_LABEL.search(context)
    return PrivateSpan(*match.span(), Category.ACCOUNT) if label and label["ACCOUNT"] else None


def _validate_phone(match: re.Match[str], context: str) -> PrivateSpan | None:
    number = match["number"]
    if _ORDINARY_FORMAT.fullmatch(number):
        return None
    if match["international"]:
        return _validate_international_phone(match)
    if _ORDINARY_LABEL.search(context):
        return None
    groups = _DIGIT_GROUP.findall(number)
    if match["north_american"]:
        # Parentheses, hyphens and dots show that it is one number. Spaces alone do not.
        is_phone = number.replace(" ", "") != "".join(groups) or (
            not _is_in_number_list(match, context, groups) and _is_valid_phone(number, "US")
        )
    elif match["chinese"]:
        is_phone = _is_valid_phone(number, "CN")
    else:
        is_phone = _is_national_phone(number, groups)
    return PrivateSpan(*match.span(), Category.PHONE) if is_phone else None


def _validate_international_phone(match: re.Match[str]) -> PrivateSpan | None:
    import phonenumbers

    has_plus_sign = "+" in match["number"]
    # An unassigned number of the right length counts, but a valid prefix of it takes precedence.
    possible_spans = []
    for candidate in _list_group_prefixes(match["number"]):
        first_group, *other_groups = _DIGIT_GROUP.findall(candidate.removeprefix("00"))
        digits = first_group + "".join(other_groups)
        if len(digits) < _MIN_INTERNATIONAL_DIGITS:
            break
        try:
            number = phonenumbers.parse(f"+{digits}")
        except phonenumbers.NumberParseException:
            break
        end = match.end() if candidate == match["number"] else match.start() + len(candidate)
        span = PrivateSpan(match.start(), end, Category.PHONE)
        is_thousands_grouping = {len(group) for group in other_groups} == {3}
        if is_thousands_grouping and first_group != str(number.country_code):
            continue
        if phonenumbers.is_valid_number(number):
            return span
        length_status = phonenumbers.is_possible_number_with_reason(number)
        if length_status == phonenumbers.ValidationResult.IS_POSSIBLE:
            possible_spans.append(span)
    return possible_spans[0] if possible_spans and has_plus_sign else None


def _is_national_phone(number: str, groups: list[str]) -> bool:
    """Return whether `number`, which starts with 0 and has the digit `groups`, is a phone's."""
    from stdnum import isbn

    digits = "".join(groups)
    values = list(map(int, groups))
    is_lottery_draw = values == sorted(set(values)) and values[-1] <= _MAX_LOTTERY_NUMBER
    if is_lottery_draw or (len(groups) == 1 and isbn.is_valid(number)):
        return False
    if re.fullmatch(r"07\d{9}", digits):  # a British mobile, even in a range that is unassigned
        return True
    has_national_length = re.fullmatch(r"\d{9,12}" if len(groups) > 1 else r"\d{10,11}", digits)
    return bool(has_national_length) and _is_valid_phone(digits, *_TRUNK_PREFIX_REGIONS)


def _is_valid_phone(number: str, *regions: str) -> bool:
    """Return whether the national `number`, of 9 to 12 digits, is assigned in one of `regions`."""
    import phonenumbers

    try:
        return any(
            phonenumbers.is_valid_number(phonenumbers.parse(number, region)) for region in regions
        )
    except phonenumbers.NumberParseException:
        return False


def _is_in_number_list(match: re.Match[str], context: str, groups: list[str]) -> bool:
    """Return whether the digit `groups` of `match` are mostly round, or are between others."""
    has_number_before = re.search(r"\d \Z", context)
    has_number_after = re.match(r" \d", match.string[match.end() : match.end() + 2])
    round_count = sum(group.endswith("0") for group in groups)
    is_mostly_round = round_count > len(groups) / 2
    is_zero_padded = any(group.startswith("0") for group in groups)  # unlike a quantity
    return not is_zero_padded and bool(has_number_before or has_number_after or is_mostly_round)


def _list_group_prefixes(candidate: str) -> list[str]:
    """Return `candidate`, then without its last group, and so on. It may have absorbed a word."""
    return [candidate[: match.start()] for match in _GROUP_BOUNDARY.finditer(candidate)][::-1]
