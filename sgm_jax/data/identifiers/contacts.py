"""Recognising the ways of reaching a person, and the numbers that are issued to one.

The patterns that run over whole columns go to `matches`. The rest see only a cell's start.
"""

import ipaddress
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
lazy import phonenumbers
lazy from stdnum import iban, luhn

from sgm_jax.data.identifiers.addresses import is_address
from sgm_jax.data.identifiers.people import is_user_name, name_share
from sgm_jax.data.text.patterns import matches

EMAIL = r"[^@\s]@[^@\s.]+\.[^@\s]*[^@\s\d.]{2}"
UUID_TEXT = r"(?i)^\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$"
_MAC = r"(?i)\b(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b|^(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}$"
_IBAN = r"(?i)\b[A-Z]{2}\d\d ?[A-Z0-9]{4}(?: ?\d{4}){2}(?: ?[A-Z0-9]{1,4}){1,5}\b"
_NATIONAL = r"\b\d{3}-\d\d-\d{4}\b|\b[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-DT]\b"
_MASKED = r"(?i)^(?:\d{4,6})?[*x•][*x• -]{3,}\d{4}$"
_LONG_NUMBER = r"\+?\(?\b\d(?:[ ()./-]{0,3}\d){6,}|\d\d(?:\.\d{1,3}){3}"
_NOT_A_PHONE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?\b.*|\d\d?([-/.])\d\d?\2\d{4}\b.*"  # dates
    r"|[\d .]*(?:00|01|\b0) ?- ?[\d .]*(?:00|99)|(?:1[5-9]|20)\d\d ?[-/] ?(?:1[5-9]|20)\d\d"  # ranges
    r"|\d+\.\d+(?: ?- ?\d+\.\d+)?|\d{1,3}(?:[ .]\d{3})*[ .]000"  # amounts
    r"|\d{5}-\d{3,4}"  # postcodes
    r"|\d\d?\.\d\.[\d.]+"  # versions
)
_EXTENSION = re.compile(r"(?i)^(?:tel|phone|mob|fax)\w*[.:]? ?| ?(?:x|ext\.?|#) ?\d{1,6}$")
_LOGIN = r"^@\w+$|^[A-Z][A-Z0-9-]+\\[a-zA-Z][\w.-]+$|^[A-Z]:\\Users\\"
"""A handle, or a Windows account or its home folder."""
_PROFILE = re.compile(
    r"(?i)/(?:in|u|users?|people|person|profiles?|members?|patients?|customers?)/[^/]|/[~@]\w|[?&]user\w*="
    r"|\b(?:twitter|x|facebook|instagram|github|tiktok|t)\.(?:com|me)/\w"
)
_NATIONAL_NUMBERS = (
    "be.nn br.cpf ca.sin ch.ssn cl.rut cn.ric cz.rc de.idnr es.dni es.nie fi.hetu fr.nir gb.nhs in_.aadhaar in_.pan "
    "it.codicefiscale kr.rrn mx.curp nl.bsn no.fodselsnummer pl.pesel ro.cnp se.personnummer tr.tckimlik za.idnr"
)
_PHONE_REGIONS = ("US", "GB", "FR", "ES", "IN", "CN", "BR", "RU", None)
_CHECKED = 12


def contact_kind(cells: Sequence[str], *, of_things: bool = False) -> str | None:
    """What most of the cells are, if they reach or number a person.

    Where the heading says that they are `of_things`, such as barcodes or shops, the evidence must be plainer.
    """

    def mostly(test: Callable[[str], bool]) -> bool:
        return sum(map(test, cells)) > len(cells) / 2

    def mostly_match(pattern: str) -> bool:
        return bool(matches(cells, pattern).mean() > 0.5)

    if not mostly_match(r"[\pN@/:\\]"):
        return None
    if mostly_match(EMAIL):
        return "e-mail addresses"
    if mostly_match(_IBAN) or mostly_match(_MASKED) or mostly(_is_iban):
        return "account numbers"
    if mostly_match(_MAC) or mostly(_is_ip_address):
        return "network addresses"
    if mostly_match(_NATIONAL):
        return "national numbers"
    if mostly_match(r"^[^ ]{8,24}$|^[\d .-]{8,24}$") and (checked := checked_number_kind(cells)):
        return checked
    phones = sum(_is_phone(cell, fewest_digits=8) and not (of_things and _could_be_a_code(cell)) for cell in cells)
    if phones and phones + (0 if of_things else sum(map(_is_bare_phone, cells))) > len(cells) / 2:
        return "phone numbers"
    if mostly_match(_LOGIN) or mostly(_is_profile):
        return "user names"
    addresses = sum(map(is_address, cells))
    return "addresses" if addresses > (max(5, 0.8 * len(cells)) if of_things else max(1, len(cells) / 2)) else None


def checked_number_kind(cells: Sequence[str]) -> str | None:
    """By check digits, which one number in ten passes by chance. So it takes several numbers, and nearly all."""
    some = [cell for cell in cells[:: max(1, len(cells) // _CHECKED)] if sum(map(str.isdigit, cell)) >= 4]
    if len(some) < max(4, min(len(cells), _CHECKED) / 2):
        return None

    def nearly_all(is_valid: Callable[[str], bool]) -> bool:
        return sum(map(is_valid, some)) > 0.8 * len(some)

    if nearly_all(_is_card):
        return "card numbers"
    # Some schemes pad short numbers with zeros, and so would pass any that is round.
    long = sum(len(cell) >= 9 and not cell.endswith("000") for cell in some) > 0.8 * len(some)
    return "national numbers" if long and any(map(nearly_all, _national_checks())) else None


def are_phone_numbers(cells: Sequence[str]) -> bool:
    """Whether these bare runs of digits are nearly all in use in one country's numbering plan."""

    def in_use(cell: str, region: str | None) -> bool:
        try:
            return phonenumbers.is_valid_number(phonenumbers.parse(cell if region else f"+{cell}", region))
        except phonenumbers.NumberParseException:
            return False

    some = cells[:: max(1, len(cells) // _CHECKED)]
    return any(sum(in_use(cell, region) for cell in some) > 0.9 * len(some) for region in _PHONE_REGIONS)


def holds_a_contact(levels: pd.Series) -> np.ndarray:
    """For each of a category's levels, whether an e-mail address, a phone number or the like is anywhere in it."""
    found = matches(levels, "|".join(f"(?:{pattern})" for pattern in (EMAIL, _MAC, _IBAN, _NATIONAL)))
    numbered = np.flatnonzero(matches(levels, _LONG_NUMBER))
    # Where most levels have a long number, it is a barcode or the like.
    if len(numbered) <= len(levels) / 2:
        for place, level in zip(numbered, levels.iloc[numbered].tolist(), strict=True):
            numbers = re.findall(_LONG_NUMBER, level)
            found[place] |= any(_is_phone(n) or _is_card(n) or _is_ip_address(n) or _is_bare_phone(n) for n in numbers)
    return found


def _is_phone(cell: str, fewest_digits: int = 9) -> bool:
    number = _EXTENSION.sub("", cell[:60])
    if number.isdigit() or not re.fullmatch(r"[+(]{0,2}\d[\d ()./-]{6,28}", number):
        return False
    if number.startswith("+") and "." not in number:
        return phonenumbers.is_possible_number_string(number, "ZZ") or sum(map(str.isdigit, number)) > 9
    digits = sum(map(str.isdigit, number))
    local = re.fullmatch(r"\d{3,4}[ -]\d{4}|\d\d( \d\d){3}|\(.+", number)
    return (fewest_digits <= digits <= 19 or bool(local)) and not _NOT_A_PHONE.fullmatch(number.strip("()"))


def _could_be_a_code(number: str) -> bool:
    return not re.match(r"[+(]|\d{3}[ .-]\d{3}[ .-]\d{4}\b", number)


def _is_bare_phone(number: str) -> bool:
    return number.isdigit() and 9 <= len(number) <= 19 and not number.endswith("0000")


def _is_card(cell: str) -> bool:
    digits = cell.replace(" ", "").replace("-", "")
    return digits.isdigit() and 12 <= len(digits) <= 19 and luhn.is_valid(digits)


def _is_iban(cell: str) -> bool:
    return len(cell) < 50 and cell[2:4].isdigit() and iban.is_valid(cell, check_country=False)


def _is_ip_address(cell: str) -> bool:
    try:
        ipaddress.ip_interface(re.sub(r"^([\d.]+):\d+$", r"\1", cell[:60]))
    except ValueError:
        return False
    # Versions such as 1.2.0.1 are spelt alike.
    return not re.fullmatch(r"\d(\.\d\d?){3}", cell)


def _is_profile(cell: str) -> bool:
    """A web address with a person in it."""
    host, _, path = cell.rpartition("://")[2].partition("/")
    if " " in cell or not path or (host and "." not in host):
        return False
    last = re.split("[/=]", path.rstrip("/"))[-1]
    return bool(_PROFILE.search(cell)) or is_user_name(last) or name_share([last]) == 1


@cache
def _national_checks() -> list[Callable[[str], bool]]:
    return [import_module(f"stdnum.{scheme}").is_valid for scheme in _NATIONAL_NUMBERS.split()]
