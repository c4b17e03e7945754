"""How much a column's cells look like people's names, or like user names made from them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sgm_jax.data.identifiers.public_lists import is_public_term
from sgm_jax.data.text import lexicon
from sgm_jax.data.text.lexicon import folded, spaced_at_capitals, split_words, word_set

_TITLES = word_set(
    "mr mrs ms miss mx dr prof sir dame lady lord rev master herr frau dipl ing mme mlle sr sra srta dott sig pan pani "
    "mgr bc jr ii iii iv md phd dds dvm esq"
)
_PARTICLES = word_set("al bin binti da das de del della den der di do dos du e el la le ten ter van vd von y zu")
_FAMILY_ENDING = re.compile(
    "...(?:ov|ova|ev|eva|ski|ska|sky|cki|cka|wicz|czyk|enko|vic|vich|escu|oglu|sson|dottir|shvili|dze|poulos"
    "|ов|ова|ев|ева|скии|ская|енко|вич|вна)$|^mc..."
)
_EAST_ASIAN = re.compile("[\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")
_NOT_IN_NAMES = re.compile(r"[\d&%$=<>:+|/]")
_LONE_LETTER = re.compile(r"^[^\W\d_][ -]+|[ -]+[^\W\d_]$")
_ENDINGS = ("s", "d", "ed", "ing", "ly")
_MOST_WORDS, _FEWEST_LETTERS = 8, 3


def name_share(cells: Sequence[str]) -> float:
    """From 0 to 1. A cell that could be a name or something else, as Rose and Austin could, counts for neither."""
    scores = _name_scores(cells)
    decided = [score for score in scores if score is not None]
    # A few names among many doubtful cells prove little.
    return sum(decided) / max(len(decided), 0.6 * len(cells), 1)


def full_name_share(cells: Sequence[str]) -> float:
    """Like `name_share`, counting only cells of several words."""
    scores = _name_scores([cell for cell in cells if len(split_words(cell)) > 1])
    return sum(score or 0 for score in scores) / max(1, len(cells))


def embedded_name_share(cells: Sequence[str]) -> float:
    """The share of cells with a given and a family name side by side, among anything else, as in "AnnLee (1042)"."""
    return sum(map(_holds_a_full_name, cells)) / max(1, len(cells))


def shaped_like_full_names(cells: Sequence[str]) -> bool:
    """Two or three capitalised words that are in no list of ordinary ones, with few words in common."""
    parts = [split_words(cell) for cell in cells if not _NOT_IN_NAMES.search(cell) and not is_public_term(cell)]
    shaped = [words for words in parts if 2 <= len(words) <= 3 and all(map(_could_be_a_name, words))]
    if len(shaped) < 0.8 * len(cells):
        return False
    return all(len({words[end] for words in shaped}) > min(10, len(shaped) / 3) for end in (0, -1))


def ordinary_share(cells: Sequence[str]) -> float:
    """The share of cells that are places or the like, or that hold an ordinary word which is nobody's name."""
    return sum(map(_is_ordinary, cells)) / max(1, len(cells))


def are_single_words(cells: Sequence[str]) -> bool:
    """Whether each is one ordinary English word. That settles most categories without loading any names."""
    return all(_is_word(cell.lower()) for cell in cells)


def is_user_name(cell: str) -> bool:
    """Such as maria.garcia, jsmith42 or anna_k."""
    if " " in cell or len(cell) > 40 or cell[1:] != cell[1:].lower():
        return False
    words = split_words(folded(cell))
    if words == [folded(cell)]:
        return _joins_names(words[0])
    if any(_is_plain_word(word) for word in words if len(word) > 2):
        return False
    return any((len(word) > 3 and _is_only_a_name(word)) or _joins_names(word) for word in words)


def _holds_a_full_name(cell: str) -> bool:
    words = split_words(folded(spaced_at_capitals(cell)))
    return any(_are_a_full_name(*pair) for pair in pairwise(words)) and not is_public_term(cell)


def _are_a_full_name(one: str, other: str) -> bool:
    if min(len(one), len(other)) < 3 or not _are_given_and_family(one, other):
        return False
    return (_is_only_a_name(one) or _is_only_a_name(other)) and not is_public_term(f"{one} {other}")


def _joins_names(word: str) -> bool:
    if len(word) < 6 or _is_word(word) or _is_name(word) or word in lexicon.places():
        return False
    pairs = [(word[:cut], word[cut:]) for cut in range(4, len(word) - 3)]
    if any(_are_given_and_family(a, b) for a, b in pairs):
        return not any(_is_word(a) and _is_word(b) for a, b in pairs)
    return word[1:] in lexicon.family_names()


def _are_given_and_family(one: str, other: str) -> bool:
    """In either order."""
    given, family = lexicon.given_names(), lexicon.family_names()
    return (one in given and other in family) or (one in family and other in given)


def _name_scores(cells: Sequence[str]) -> list[float | None]:
    """Ward A, Ward B and Ward C are a lettered list, though any one of them could be a name and an initial."""
    stems = {_LONE_LETTER.sub("", cell) for cell in cells}
    is_lettered_list = len(stems) == 1 and len(set(cells)) >= _FEWEST_LETTERS
    return [0 if is_lettered_list else _name_score(cell) for cell in cells]


def _name_score(cell: str) -> float | None:
    """1 for a name, 0 for something else, a half for a cell with a word of a name in it, and None if in doubt."""
    written = split_words(cell)
    if not 0 < len(written) <= _MOST_WORDS or _NOT_IN_NAMES.search(cell):
        return 0
    words = [folded(word) for word in written]
    if is_public_term(cell):
        return None if all(map(_is_name, words)) else 0
    if all(map(_EAST_ASIAN.fullmatch, words)):
        return _east_asian_score(words)
    core = [word for word in words if len(word) > 1 and word not in _TITLES and word not in _PARTICLES]
    if not core or _in_sentence_case(written):
        return 0
    if len(words) == 1:
        return _single_word_score(words[0])
    if any(map(_is_plain_word, core)):
        return 0
    names = sum(map(_is_name, core))
    certain = any(map(_is_only_a_name, core))
    # "E. coli" has no initial, since the word after it is in another case.
    initialled = bool(re.search(r"\b[^\W\d_]\.", cell)) and (cell.islower() or not written[-1].islower())
    introduced = words[0] in _TITLES or initialled
    if len(core) == 1 and _is_word(core[0]):
        return None if names else 0
    if len(core) == 1:
        return float(introduced or certain)
    if not certain:
        return 1 if words[0] in _TITLES else None if names == len(core) else 0
    given = core[-1] if "," in cell else core[0]
    has_given = given in lexicon.given_names() and not _is_word(given)
    return 1 if names > 1 or has_given or introduced else 0.5


def _single_word_score(word: str) -> float | None:
    if not _is_name(word):
        return 0
    # Nearly every three letters are a name in some language.
    return 1 if _is_only_a_name(word) and (len(word) > 3 or not word.isascii()) else None


def _east_asian_score(words: list[str]) -> float:
    whole, families = "".join(words), lexicon.east_asian_family_names()
    if len(words) > 2 or len(whole) > 8 or whole in lexicon.foreign_words():
        return 0
    if all(map(_is_name, words)):
        return 1
    if any(whole[:length] in families["ja_JP"] for length in (2, 3)) or (len(words) == 2 and _is_name(words[0])):
        return 1
    if 2 <= len(whole) <= 3 and any(whole[0] in families[locale] for locale in ("zh_CN", "zh_TW", "ko_KR")):
        # Many ordinary words of two characters also start with a family name.
        return 1 if len(whole) == 3 or whole[1] in lexicon.given_names() else 0.5
    # Faker has few Japanese family names, but the rest are mostly made of the same characters.
    characters = "".join(families["ja_JP"])
    return sum(character in characters for character in whole[:2]) / 2 if len(whole) > 1 else 0


def _in_sentence_case(written: list[str]) -> bool:
    """As "Hodgkin lymphoma" is, and no name."""
    telling = [word for word in written if len(word) > 2 and folded(word) not in _PARTICLES | _TITLES]
    return bool(telling) and telling[0].istitle() and telling[-1].islower() and telling[-1].isascii()


def _could_be_a_name(written: str) -> bool:
    word = folded(written)
    return (written[0].isupper() or word in _PARTICLES) and not _is_plain_word(word)


def _is_ordinary(cell: str) -> bool:
    words = split_words(folded(cell))
    if is_public_term(cell) or (len(words) == 1 and words[0] in lexicon.foreign_words()):
        return not all(map(_is_name, words))
    flag = folded(cell) in ("yes", "no", "y", "n", "true", "false")
    return flag or any(map(_is_plain_word, words)) or _in_sentence_case(split_words(cell))


def _is_name(word: str) -> bool:
    return word in lexicon.given_names() or word in lexicon.family_names() or bool(_FAMILY_ENDING.search(word))


def _is_word(word: str) -> bool:
    ordinary = lexicon.ordinary_words()
    return word in ordinary or (len(word) > 4 and any(word.removesuffix(end) in ordinary for end in _ENDINGS))


def _is_only_a_name(word: str) -> bool:
    return _is_name(word) and not _is_word(word) and word not in lexicon.foreign_words()


def _is_plain_word(word: str) -> bool:
    return len(word) > 2 and _is_word(word) and not _is_name(word) and word not in _TITLES
