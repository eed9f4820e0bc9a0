"""What the name of a column says that it holds."""

import re
from enum import Enum, auto

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|index|level_0|__null_dask_index__|__index_level_\d+__|")

# Databases that fold case leave no boundary between words, so these match with or without spaces.
_OWNERS = (
    "account|client|contact|cust|customer|device|employee|household|invoice|item|member|order"
    "|patient|person|product|record|row|session|shop|store|subscriber|transaction|user|visitor"
)
_ID = re.compile(f"({_OWNERS})(id|key|no|nr)")
_KEY = re.compile(
    rf"(.* )?(({_OWNERS}|acct|card|policy|serial|kunden) ?)?"
    r"(number|num|nummer|nbr|no|nr|key|sk|ref|reference|uid|uuid|guid|pk|identifier)"
    r"|(.* )?(ssn|iban|isbn|imei|sku|ean|upc|vin|barcode)"
)
_WORDS_IN_ID = ".*(aid|bid|valid|lipid|fluid|liquid|acid|brid|covid|grid|solid|oid)"
_MAYBE_KEY = re.compile(
    rf"{_OWNERS}|acct|case|respondent|serial|ticket|seqn?|(.* )?card"
    rf"|(?!{_WORDS_IN_ID})\w+id"
)
_CODE = re.compile(
    rf"(?!.* of code)(.* )?({_OWNERS})?(code|cd)"
    r"|(.* )?(agent|branch|dealer|department|dept|outlet|region|route|shop|site|store|terminal)"
    r" ?(number|num|nbr|no|nr)"
)
_POSTAL = re.compile(
    r"(.* )?((zip|post|postal|pin|fips) ?(code|cd|nr)|zip|postal|fips|plz|postleitzahl|cep"
    r"|codigo postal|code postal)( prefix)?"
)
_DATE = re.compile(
    r"(?!.*to date)((.* )?(date|datum|dt|dob|birthday|timestamp|datetime|joined|created|updated)"
    r"( .*)?|.*date|.* at)"
)
_MAYBE_DATE = re.compile(
    r"(.* )?(day|time|ts)( .*)?|.* (on|since)"
    r"|(first|last) (purchase|order|login|visit|seen|contact|activ.*)"
)
_MAYBE_OUTCOME = re.compile(
    r"y( true)?|(?!private )(.* )?(target|label|response|outcome|conversion|fraud)( flag)?"
    r"|(target|fraud|default) .*|(is|did) (default|bad)|bad flag"
)
_PHONE = re.compile(
    r"(.* )?((tele|cell|mobile)? ?phone|tel|telefon|mobile|cell|fax|msisdn)"
    r" ?(number|num|no|nr)?"
)
_OUTCOME = re.compile(
    r"(.* )?(churn|churned|churner|attrition|attrited)( .*)?"
    r"|((is|has|did|will|true) )?(target|labels?|class|response|responded|outcome|exited|converted"
    r"|fraud|defaulted|survived)( (flag|ind|label|class|value|variable|status|name))?"
)
_MEASURE = re.compile(
    r"(.* )?(amount|amt|area|assets|balance|budget|bytes|cap|cost|count|debt|distance|duration|fee"
    r"|gdp|income|limit|payments?|pop|population|price|profit|quantity|rank|revenue|salary|sales"
    r"|score|size|spend|spent|sum|total|turnover|value|views|volume|wage|weight)( .*)?"
)


class Hint(Enum):
    """What a column may hold, if its values bear that out."""

    POSTAL_CODE = auto()
    PHONE = auto()
    CODE = auto()
    KEY = auto()
    MAYBE_KEY = auto()
    OUTCOME = auto()
    DATE = auto()
    MAYBE_DATE = auto()


_HINTS = {
    Hint.POSTAL_CODE: _POSTAL,
    Hint.PHONE: _PHONE,
    Hint.CODE: _CODE,
    Hint.KEY: _KEY,
    Hint.MAYBE_KEY: _MAYBE_KEY,
    Hint.OUTCOME: _MAYBE_OUTCOME,
    Hint.DATE: _DATE,
    Hint.MAYBE_DATE: _MAYBE_DATE,
}


def is_index_name(name: str) -> bool:
    return bool(_INDEX.fullmatch(name))


def is_id_name(name: str) -> bool:
    """`CustomerID`, `cust_id` and `USERID` are; `Kidhome` and `PAID` are not."""
    words = _spoken(name).split()
    return "id" in words or bool(_ID.fullmatch("".join(words)))


def is_outcome_name(name: str) -> bool:
    """`Churn`, `is_fraud` and `target` are; `response_time` is not."""
    return bool(_OUTCOME.fullmatch(_spoken(name))) and not _is_numbered(name)


def is_measure_name(name: str) -> bool:
    """Such a column stays, even if its values look like keys."""
    return bool(_MEASURE.fullmatch(_spoken(name)))


def is_private_name(name: str) -> bool:
    """Such a key is copied into the labels and the report only if the user says so."""
    return bool({"ssn", "iban"} & set(_spoken(name).split()))


def hint_in(name: str) -> Hint | None:
    spoken = _spoken(name)
    hint = next((hint for hint, pattern in _HINTS.items() if pattern.fullmatch(spoken)), None)
    return None if hint is Hint.OUTCOME and _is_numbered(name) else hint


def _is_numbered(name: str) -> bool:
    """`response_7` is one of many answers, and `y98` a year. `churn_90` is an outcome still."""
    return bool(re.fullmatch(r"(response|class|label|y)[ _.-]?\d+", name.strip().lower()))


def _spoken(name: str) -> str:
    """`billingZIP_2` as "billing zip"."""
    return " ".join(_WORDS.findall(name[:200])).lower()
