"""Text in many scripts, and at random."""

import random

SENTENCES = [
    "The lighthouse keeper rowed ashore before the storm.",
    "  Naïve cafés cost €12.50; I'd've paid 1,234,567!\r\n\r\n\tIT'S LATE  ",
    "Смотритель маяка вернулся до шторма.",
    "灯台守は嵐の前に岸へ戻った。ｶﾀｶﾅ ＡＢＣ ①",
    "守塔人在暴风雨前划回岸边。",
    "등대지기는 폭풍 전에 돌아왔다.",
    "عاد حارس المنارة قبل العاصفة.",
    "तूफ़ान से पहले रखवाला लौट आया।",
    "ผู้ดูแลประภาคารกลับมาก่อนพายุ",
    "ΟΔΥΣΣΕΥΣ İstanbul Straße ﬁne e\u0301\u0323",
    "👩\u200d👩\u200d👧 🇳🇴 ✈\ufe0f\u00a0\u2028\x00\ufffd",
    "def f(x):\n    return x**2  # <s> [CLS] <|endoftext|> </s>\n",
]
# Letters of several scripts, marks, digits, spaces and emoji, all older than any library's tables of Unicode.
RANGES = [(0x9, 0xD), (0x20, 0x7E), (0x20, 0x20), (0x61, 0x7A), (0xA0, 0x24F), (0x300, 0x36F), (0x400, 0x4FF)]
RANGES += [(0x905, 0x94D), (0x2000, 0x205F), (0x3041, 0x3096), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0x1F600, 0x1F640)]


def random_texts(count):
    draw = random.Random(0)

    def run():
        if draw.random() < 0.3:
            return draw.choice(SENTENCES)[draw.randrange(10) : draw.randrange(10, 60)]
        first, last = draw.choice(RANGES)
        return "".join(chr(draw.randint(first, last)) for _ in range(draw.randint(1, 6)))

    return ["".join(run() for _ in range(draw.randint(0, 12))) for _ in range(count)]
