"""Names, places and ordinary words in many languages, mostly from Faker's providers. Each list loads on first use."""

import pkgutil
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\s\d!-/:-@\[-`{-~\u2010-\u2027\u3000-\u3004\u30fb\u060c\uff01-\uff0f]+")


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def split_words(text: str) -> list[str]:
    """At spaces, digits and punctuation. Unlike `\\w`, this keeps the vowel signs of Thai and Indic scripts."""
    return _WORD.findall(text)


def spaced_at_capitals(text: str) -> str:
    return _CAMEL_CASE.sub(" ", text)


def word_set(text: str) -> frozenset[str]:
    return frozenset(folded(text).split())


def phrase(text: str) -> str:
    """The spelling under which `places` and `public_terms` hold an entry."""
    return " ".join(split_words(folded(text)))


_MONTHS_AND_DAYS = (
    "january february march april may june july august september october november december jan feb mar apr jun jul "
    "aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs "
    "fri sat sun januar februar märz mai juni juli oktober dezember montag dienstag mittwoch donnerstag freitag "
    "samstag sonntag janvier février mars avril juin juillet août septembre octobre novembre décembre lundi mardi "
    "mercredi jeudi vendredi samedi dimanche enero febrero marzo abril mayo junio julio agosto septiembre octubre "
    "noviembre diciembre lunes martes miércoles jueves viernes sábado domingo spring summer autumn fall winter"
)
# Faker's lists of words lack these common levels, and many of them are somebody's name somewhere.
_LEVELS = (
    "yes no true false none unknown other missing male female man woman men women boy girl adult child married single "
    "divorced widowed low medium mild moderate severe fair poor good excellent north south east west urban rural "
    "mobile landline home work basic premium standard gold silver bronze platinum diamond control placebo junior "
    "senior pass fail alive dead cash visa asian latino hispanic christian muslim hindu ja nein oui non si nee "
    "alpha beta gamma delta sigma omega min max mean apple banana cherry lemon lime mango melon peach pear plum berry "
    "kiwi grape olive ginger pepper basil sage rice corn wheat barley rye oat bean beer wine ale lager stout porter "
    "gin rum brandy sherry whiskey vodka cola coke soda tea latte mocha milk juice ham bacon lamb beef pork salmon "
    "cat dog fox wolf bear lion tiger horse cow pig sheep goat deer duck hawk eagle oak pine ash elm birch maple cedar "
    "rain snow storm frost fog clay sand stone steel iron wood cotton silk wool sedan coupe van wagon "
    "audi bentley chevrolet chrysler dodge ferrari fiat ford honda hyundai jaguar kia lincoln mazda mercedes benz "
    "nissan opel porsche renault seat skoda subaru suzuki "
    "tesla toyota volvo dell sony nike puma brand inc ltd llc plc corp gmbh"
)
# Faker's lists of cities are thin for English-speaking countries, whose cities are often people's names too.
_CITIES = (
    "aberdeen,adelaide,albany,albuquerque,alexandria,anchorage,ann arbor,arlington,atlanta,augusta,aurora,austin,"
    "bakersfield,baltimore,barcelona,bath,baton rouge,beijing,belfast,berkeley,birmingham,boise,boston,boulder,"
    "bradford,brighton,brisbane,bristol,bronx,brooklyn,buffalo,calgary,cambridge,cape town,cardiff,carson city,"
    "chandler,charleston,charlotte,cheyenne,chicago,cincinnati,cleveland,cologne,columbia,columbus,coventry,dallas,"
    "darwin,davis,dayton,delhi,denver,derby,des moines,detroit,durham,edinburgh,edmonton,el paso,eugene,exeter,"
    "florence,fort worth,frankfurt,fremont,fresno,geneva,gilbert,glasgow,halifax,hamilton,hartford,helena,henderson,"
    "houston,hull,indianapolis,irvine,irving,jackson,jacksonville,kansas city,kingston,kyoto,las vegas,leeds,"
    "leicester,lexington,lincoln,liverpool,long beach,los angeles,louisville,lyon,madison,manchester,manhattan,"
    "marseille,memphis,mesa,miami,milan,milwaukee,minneapolis,montgomery,montreal,mumbai,munich,nancy,nantes,naples,"
    "nashville,new orleans,new york,newark,newcastle,nice,norfolk,norwich,nottingham,oakland,olympia,omaha,orlando,"
    "osaka,oxford,palo alto,pasadena,philadelphia,phoenix,pittsburgh,plymouth,portland,preston,providence,queens,"
    "raleigh,regina,reno,richmond,riverside,rochester,sacramento,salem,salt lake city,savannah,seattle,seville,"
    "sheffield,southampton,spokane,springfield,sydney,tacoma,tampa,toledo,toulouse,tucson,tulsa,turin,valencia,venice,"
    "victoria,washington,wichita,york,alberta,british columbia,manitoba,ontario,quebec,england,scotland,wales,"
    "usa,uk,united states,russia,south korea,africa,america,americas,asia,europe,oceania"
)
_PLACE_LISTS = (
    "countries|cities|city_names|real_city_names|states|provinces|regions|counties|cantons|departments|districts|"
    "prefectures|municipalities|communes|estados|boroughs|wilayas|towns|villages"
)


@cache
def given_names() -> frozenset[str]:
    return _words(_entries("person", r"(first|middle)_\w*name\w*"))


@cache
def family_names() -> frozenset[str]:
    return _words(_entries("person", r"(\w+_)?last_\w*name\w*"))


@cache
def east_asian_family_names() -> dict[str, frozenset[str]]:
    """By locale. They are written before the given name, often with no space."""
    return {locale: _words(_entries("person", "last_names", locale)) for locale in ("zh_CN", "zh_TW", "ko_KR", "ja_JP")}


@cache
def ordinary_words() -> frozenset[str]:
    """English ones, with colours, months and the words of job titles."""
    lists = [
        *_entries("lorem", "word_list|parts_of_speech", "en_US"),
        *import_module("faker.providers.job").Provider.jobs,
        *import_module("faker.providers.color").Provider.all_colors,
    ]
    return _words(lists) | word_set(_LEVELS) | word_set(_MONTHS_AND_DAYS)


@cache
def foreign_words() -> frozenset[str]:
    return _words([*_entries("lorem", "word_list"), *_entries("color", "all_colors|safe_colors")])


@cache
def places() -> frozenset[str]:
    countries = import_module("faker.providers.date_time").Provider.countries
    zones = [zone.rpartition("/")[2] for country in countries for zone in country.timezones]
    towns = [town for _, _, town, *_ in import_module("faker.providers.geo").Provider.land_coords]
    capitals = [text for country in countries for text in (country.name, country.capital)]
    return _phrases([*_entries("address", _PLACE_LISTS), *zones, *towns, *capitals, *_CITIES.split(",")])


@cache
def public_terms() -> frozenset[str]:
    """Currencies, languages, colours, job titles, months and weekdays."""
    lists = [
        *_texts(import_module("faker.providers.currency").Provider.currencies),
        *import_module("faker.providers.person").Provider.language_names,
        *import_module("faker.providers.color").Provider.all_colors,
        *import_module("faker.providers.job").Provider.jobs,
        *_entries("job", r"jobs(_female|_male)?"),
        *_MONTHS_AND_DAYS.split(),
    ]
    return _phrases(lists)


@cache
def place_codes() -> frozenset[str]:
    """Of countries and states, in capitals."""
    countries = import_module("faker.providers.date_time").Provider.countries
    codes = [code for country in countries for code in (country.alpha_2_code, country.alpha_3_code)]
    return frozenset([*codes, *_entries("address", "states_abbr|provinces_abbr")])


@cache
def street_words() -> frozenset[str]:
    """Such as road, rue and calle."""
    return frozenset(word for word in _words(_entries("address", r"street_(suffix|prefix)es\w*")) if len(word) > 2)


@cache
def streets() -> frozenset[str]:
    return _phrases(_entries("address", "streets|street_names|street_titles|localities"))


def _entries(provider: str, attributes: str, locale: str | None = None) -> Iterator[str]:
    """The text in the matching lists of a provider, for one locale or for all."""
    package = import_module(f"faker.providers.{provider}")
    locales = [locale] if locale else [module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg]
    for locale in locales:
        for attribute, entries in vars(import_module(f"{package.__name__}.{locale}").Provider).items():
            if re.fullmatch(attributes, attribute):
                yield from _texts(entries)


def _texts(entries: Any) -> Iterator[str]:
    """A list may be a tuple, a dictionary of weights or of lists, or hold pairs."""
    if isinstance(entries, dict):
        entries = [value if isinstance(value, tuple | list) else key for key, value in entries.items()]
    for entry in entries if isinstance(entries, tuple | list | set) else ():
        if isinstance(entry, str):
            yield entry
        else:
            yield from _texts(entry)


def _words(entries: Iterable[str]) -> frozenset[str]:
    return frozenset(split_words(folded(" ".join(set(entries)))))


def _phrases(entries: Iterable[str]) -> frozenset[str]:
    lines = folded("\n".join(set(entries))).split("\n")
    return frozenset(line if line.isalpha() else " ".join(split_words(line)) for line in lines) - {""}
