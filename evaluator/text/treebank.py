"""The Stanford PTB tokeniser's rules for clinical prose, without Java.

Like the original, it takes the longest token that any rule allows at each point. Rules for
text that reports do not hold, such as emoticons and telephone numbers, are left out.
"""

import re
from functools import lru_cache

_LETTER = r"(?:[^\W\d_²³¹¼½¾⁰-₟⅐-⅞]|[\u00ad\u0300-\u036f])"
_ALNUM = rf"(?:{_LETTER}|\d)"
_APOSTROPHE = "['’]"
_PART = rf"(?:[dlo]{_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_INITIALS = r"[a-z](?:\.[a-z])+\."
_CLITIC = rf"{_APOSTROPHE}(?:[msd]|re|ve|ll)"
_ABBREVIATIONS = (
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri "
    "mr mrs ms dr drs prof st mt jr sr ph.d inc co corp ltd dept univ assoc "
    "vs etc al seq cf est ext ft sq tel rt ct md mo ind col gen rep rev det adj adv"
)
_BEFORE_NUMBERS = "ca fig figs prop no nos art pp op"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(map(re.escape, words.split()))})"


# The first group is the token. What follows it counts towards the length, but is read again.
_RULES = [
    re.compile(rule, re.IGNORECASE)
    for rule in (
        r"(can)not|(gon|wan)na|(got)ta|(gim|lem)me",
        rf"([a-z]*[a-mo-z])n{_APOSTROPHE}t",
        rf"({_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*)(?:{_CLITIC})?",
        rf"(n{_APOSTROPHE}t|{_CLITIC})(?![a-z])",
        rf"({_PART}(?:[-_‐‑]{_PART})*)",
        rf"([a-z\d][a-z\d.,]*(?:-(?:{_INITIALS}|[a-z\d]+))+)",
        r"([a-z\d]+(?:-[a-z]+){0,2}(?:/[a-z\d]+(?:-[a-z]+){0,2}){1,2})",
        r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})",
        r"((?:\d{1,4}[- \xa0])?\d{1,4}/\d{1,4})",
        r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))",
        r"(?-i:([A-Z]+(?:[+&][A-Z]+)+))",
        rf"({_INITIALS}|{_any_of(_ABBREVIATIONS)}\.|[a-z]\.)",
        rf"({_any_of(_BEFORE_NUMBERS)}\.)\s?\d",
        rf"({_PART}(?:-{_PART})*\.)[,;:]",
        r"((?:https?://|www\.)[^\s\"<>|()]+[^\s\"<>|.!?(){},-])",
        r"(&(?:amp|lt|gt);)",
        r"(['’]t)(?:is|was)\b",
        r"('n'?)(?![a-z])",
        r"(</?[a-z][a-z\d_:.-]*>)",
        r"(\.{3,}|-+|[?!]+|\*+|_+|#+|@+|<<|>>|''|``|[²³¹⁰-⁹]+|[₀-₉]+)",
        r"(\S)",
    )
]
_SPELLINGS = {
    "(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-",
    '"': "''", "“": "``", "”": "''", "«": "``", "»": "''", "‘": "`", "…": "...",
    "–": "--", "—": "--", "―": "--", "---": "--", "----": "--", "....": "...",
    "¼": "1/4", "½": "1/2", "¾": "3/4", "‛": "`", "&amp;": "&", "&lt;": "<", "&gt;": ">",
}  # fmt: skip
_INSIDE_TOKENS = str.maketrans({"’": "'", " ": "\xa0", "\xad": None})

# The original drops invisible marks and emoji, as it does spaces.
_DROPPED = r"\s\u200b-\u200f\u2060-\u206f\ufeff\U00010000-\U0010ffff"
# No rule looks past a space unless a digit follows. The limit keeps the work linear on any text.
_CHUNK = re.compile(rf"(?:[^{_DROPPED}]|(?<=[\d.])[ \xa0](?=\d)){{1,200}}")
# A single letter's full stop ends the sentence, and is no initial's, before one of these.
_OPENERS = _any_of(
    "A About According Additionally After An As At But Earlier He Her Here However If In It Last "
    "Many More Now Once One Other Our She Since So Some Such That The Their Then There These "
    "They This We When While What Yet You"
)
_SENTENCE_END = re.compile(rf"\.(?<=\b[A-Za-z]\.)(?<!\.[A-Za-z]\.)(?=\s+{_OPENERS}\s)")


def treebank_tokens(text: str) -> list[str]:
    """Lower-case tokens, with brackets spelled as `-lrb-` and the like."""
    chunks = _CHUNK.findall(_SENTENCE_END.sub(" .", text))
    return [token for chunk in chunks for token in _split(chunk)]


@lru_cache(maxsize=1 << 16)
def _split(chunk: str) -> tuple[str, ...]:
    tokens = []
    position = 0
    while position < len(chunk):
        matches = [match for rule in _RULES if (match := rule.match(chunk, position))]
        if not matches:
            position += 1
            continue
        longest = max(matches, key=re.Match.end)
        position = longest.end(longest.lastindex or 0)
        token = chunk[longest.start() : position].lower()
        tokens.append(_SPELLINGS.get(token) or token.translate(_INSIDE_TOKENS))
    return tuple(filter(None, tokens))
