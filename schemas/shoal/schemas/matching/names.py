"""How alike two field names are."""

import re
from collections import Counter
from functools import lru_cache
from math import log

import numpy as np

from shoal.schemas.matching.terms import Matrix, words

# Names that everyday schemas use for one thing. Chinese is compared by sound, so the simplified
# spelling stands for the traditional one too.
_SYNONYMS = """
id identifier key ref sku uid uuid 编号 编码
name title label heading headline 名称 标题 名字 姓名
description summary details abstract about 描述 简介 介绍 说明 摘要
price cost amount fee 价格 售价 金额 费用
brand maker manufacturer make 品牌 厂商 制造商
vendor supplier seller merchant 供应商 卖家 商家
company organization organisation employer firm 公司 企业 单位
author writer creator artist performer 作者 歌手
category type kind class genre 类别 类型 分类 种类
tag keyword 标签 关键词
date time timestamp datetime 日期 时间
year yr 年份
length duration runtime 时长 长度
address street location place 地址 地点 位置
city town 城市
state province region 省份 地区
country nation 国家
zip zipcode postcode postal 邮编
phone telephone tel mobile 电话 手机
email mail 邮箱 邮件
url link website href 网址 链接
image picture photo thumbnail 图片 照片
firstname givenname forename
lastname surname familyname
birthdate birthday dob dateofbirth born 生日 出生日期
gender sex 性别
quantity count stock 数量 库存
rating score stars 评分
language locale 语言
latitude lat 纬度
longitude lon lng long 经度
"""
_PLAIN_KINDS = {
    "image": re.compile(r"\S+\.(jpe?g|png|gif|webp)\b", re.IGNORECASE),
    "url": re.compile(r"https?://|www\."),
    "email": re.compile(r"[^@\s]+@[^@\s]+\.\w+$"),
}
_UNKNOWN = 0.25  # names that differ speak against a pair; a missing name does not
_MEANINGS = {
    "".join(words(name)): meaning
    for meaning, line in enumerate(_SYNONYMS.splitlines())
    for name in line.split()
}


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def name_similarity(left: list[str], right: list[str]) -> Matrix:
    """Words that many names share, such as a common prefix, count for less."""
    ours, theirs = ([name_words(name) for name in side] for side in (left, right))
    uses: Counter[str] = Counter()
    for side in (ours, theirs):
        uses |= Counter(word for name in side for word in set(name))
    # `price` within `unit price` says more than half of the words agreeing would.
    similar = 0.9 * (_covered(ours, theirs, uses) + _covered(theirs, ours, uses).T) / 2
    meanings = list(map(_meanings, theirs))
    for row, name in zip(similar, ours, strict=True):
        for meaning, share in _meanings(name).items():
            meant = [0.4 * (share + other.get(meaning, -share)) for other in meanings]
            np.maximum(row, meant, out=row)
    joined = [np.array(list(map("".join, side))) for side in (ours, theirs)]
    similar[joined[0][:, None] == joined[1]] = 1.0
    for rows, names in ((similar, left), (similar.T, right)):
        rows[[not name_words(name) or is_placeholder_name(name) for name in names]] = _UNKNOWN
    return similar


def _covered(
    names: list[tuple[str, ...]], others: list[tuple[str, ...]], uses: Counter[str]
) -> Matrix:
    """The share of each name's words that each of the others has."""
    found = {
        word: np.array([max((_word_similarity(word, w) for w in o), default=0) for o in others])
        for word in set().union(*names)
    }
    covered = np.zeros((len(names), len(others)))
    for row, name in zip(covered, names, strict=True):
        weights = [1 / (1 + log(uses[word])) for word in name]
        for word, weight in zip(name, weights, strict=True):
            row += found[word] * weight / sum(weights)
    return covered


def is_placeholder_name(name: str) -> bool:
    """`c3` and `column_3` give a position, and no meaning."""
    return bool(
        re.fullmatch(r"(c|f|v|col|column|field|attr|unnamed)?\d+", "".join(name_words(name)))
    )


def telling_name(name: str, values: list[str]) -> str:
    """A field with no name of its own takes the usual one for what it plainly holds."""
    for usual, pattern in _PLAIN_KINDS.items() if is_placeholder_name(name) else ():
        if sum(bool(pattern.match(value)) for value in values[:50]) >= 0.8 * len(values[:50]):
            return usual
    return name


def _meanings(name: tuple[str, ...]) -> dict[int, float]:
    """The known meanings in a name, each with the share of the name that carries it."""
    found: dict[int, float] = {}
    for start in range(len(name)):
        for end in range(start + 1, min(start + 4, len(name)) + 1):
            phrase = "".join(name[start:end])
            meaning = _MEANINGS.get(phrase) or _MEANINGS.get(phrase.removesuffix("s"))
            if meaning:
                found[meaning] = max(found.get(meaning, 0), (end - start) / len(name))
    return found


@lru_cache(maxsize=2**16)
def _word_similarity(left: str, right: str) -> float:
    if left == right:
        return 1.0
    short, long = sorted((left, right), key=len)
    if len(short) < 3 or short.isdigit():
        return 0.0
    if len(long) > 5 and (long.startswith(short) or long.endswith(short)):
        return 0.8
    letters = iter(long)
    is_contraction = not set(short[1:-1]) & set("aeiou") and all(c in letters for c in short)
    return 0.7 if is_contraction and short[0] == long[0] else 0.0  # qty, mfr
