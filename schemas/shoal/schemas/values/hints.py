"""What a field's name suggests. Every list of such words is here."""

import re

from shoal.schemas.values.names import snake_case


class Hint:
    """A pattern that is looked for in a name's snake_case."""

    def __init__(self, pattern: str) -> None:
        self._search = re.compile(pattern).search

    def fits(self, name: str) -> bool:
        return bool(self._search(snake_case(name)))


# What a field is for
ID = Hint(r"(^|_)(id|uid|uuid|guid|sku|key|pk|ref)$|^id_|[编編][号號码碼]$")
COUNTER = Hint(r"^(index|idx|row|row_?(no|num|number)|no|nr|#|seq|unnamed_0)$")
SHARED_CODE = Hint(r"(^|_)(zip|zipcode|postcode|code|phone|gtin|ean|upc|isbn)$")
DESCRIBING = Hint(r"(^|_)(name|title|description|address|email)$")
PLAINLY_DESCRIBING = Hint(r"^(name|title|description|address|email)$")
LABEL = Hint(r"^((true|cluster|class)_)?(label|class|cluster|target|truth|category)s?$")
POSITION_ONLY = Hint(r"^(c|f|v|col|column|field|attr|unnamed)?\d+$")  # without separators

# What its numbers mean
TIME = Hint(r"(^|_)(t|ts|at|time|timestamp|date|datetime|epoch)(_(s|ms|us|ns|utc))?$")
DAY = Hint(r"(^|_)(date|day|born|dob|birth|birthday|datum)(_|$)")
AUDIT = Hint(
    r"(^|_)((creat|updat|modifi|insert|import|load|delet|chang|sync)(e|ed|ion)?|timestamp|ts)(_|$)"
    r"|^last_(seen|login)"
)
EVENT = Hint(
    r"(^|_)(when|since|until|millis|expir(y|es)|(last|first)_seen|[a-z]+ed_on)$"
    r"|^(start|end|seen|sent|[a-z]+ed)(_(s|ms|us|ns))?$"
)
DURATION = Hint(r"duration|runtime|playtime")
LATITUDES = ("lat", "latitude")
LONGITUDES = ("lon", "lng", "longitude", "long")

# What its text is
PERSON = Hint(r"(first|last|full|given|family|middle|maiden|sur|fore)_?name|^person$")
ORGANIZATION = Hint(r"(^|_)(company|employer|organi[sz]ation|org|firm|business)(_name)?$")
ADDRESS = Hint(r"(^|_)(address|addr|street)(_|\d|$)")
PHONE = Hint(r"phone|mobile|(^|_)(tel|fax|cell)(_|$)")

# Whether an object is a record, or an envelope around a list of them
RECORD_ID = Hint(r"id$|(^|_)sku$")
ENVELOPE_LIST = Hint(r"^(data|results?|records|rows|hits|docs)$")
ANY_LIST = Hint(r"^(items|features|value|entries)$")  # of envelopes, and of records too
ABOUT_THE_REPLY = Hint(
    r"(^|_)(pages?|count|total|size|limit|offset|start|next|prev|previous|cursor|more|token"
    r"|status|ok|success|code|message|error|took|version|type|kind|object|context|etag)(_|$)"
)

# Each line: names that everyday schemas use for one thing. Chinese is compared by sound, so the
# simplified spelling stands for the traditional one too.
SYNONYMS = """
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
