"""Words that have a part to play in the names of people, firms and places.

In each table, a group's words mean the same, and the first stands for them all.
"""

import re
from collections import defaultdict
from functools import cache

from anyascii import anyascii


def _groups(text: str) -> list[list[str]]:
    return [group.split("=") for group in text.split()]


FILLERS = _groups("the and=und of for nd rd th")
TITLES = _groups("mr=mister=herr ms=mrs=miss=frau=mme prof=professor sir rev")
GENERATIONS = _groups("jr=junior=jnr sr=senior=snr")
DIRECTIONS = _groups(
    "n=north s=south e=east w=west ne=northeast nw=northwest se=southeast sw=southwest"
)
STREETS = _groups(
    """st=street=str=saint=strasse rd=road ave=avenue=av=avenida blvd=boulevard=bd dr=drive=doctor
    ln=lane ct=court pl=place sq=square cres=crescent cl=close ter=terrace hwy=highway
    pkwy=parkway cir=circle trl=trail gdns=gardens gr=grove way rue via calle rua weg platz allee
    straat laan gatan vej"""
)
UNITS = _groups("apt=apartment=flat=unit=ste=suite fl=floor rm=room bldg=building no=number=nr box")
NUMERALS = _groups(
    """1=i=one=first 2=ii=two=second 3=iii=three=third 4=iv=four=fourth 5=v=five=fifth
    6=vi=six=sixth 7=vii=seven=seventh 8=viii=eight=eighth 9=ix=nine=ninth 10=x=ten=tenth
    11=xi 12=xii 13=xiii 14=xiv 15=xv 16=xvi 17=xvii 18=xviii 19=xix 20=xx"""
)
_SPELLED_OUT_FORMS = _groups(
    """ltd=limited inc=incorporated corp=corporation co=company=comp pvt=private pty=proprietary
    ag=aktiengesellschaft"""
)
# Not legal forms, but as seldom part of anything but an organization's name
BODIES = frozenset(
    """university institute college academy school hospital clinic bank group holdings partners
    associates association foundation services industries enterprises trust fund center
    centre""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[a-z]+")


def words_of(text: str) -> list[str]:
    """`S.A.` is one word."""
    return _WORD.findall(anyascii(text).lower().replace(".", ""))


@cache
def legal_forms() -> list[list[str]]:
    from cleanco.termdata import terms_by_country, terms_by_type

    tables = (*terms_by_type.values(), *terms_by_country.values())
    forms = {words[0] for table in tables for term in table if len(words := words_of(term)) == 1}
    forms -= {word for group in _SPELLED_OUT_FORMS for word in group}
    return [*_SPELLED_OUT_FORMS, *([form] for form in sorted(forms) if len(form) > 1)]


@cache
def nicknames() -> dict[str, list[str]]:
    """By English given name."""
    from nicknames import name_triplets

    found = defaultdict(list)
    for name, _, nickname in name_triplets():
        if name.isalpha() and nickname.isalpha():
            found[name].append(nickname)
    return dict(found)


@cache
def given_names() -> frozenset[str]:
    return frozenset(nicknames()).union(*nicknames().values())
