"""The words that graders know beyond English, each listed under the English that stands for it.

They are model-written. Released graders read them, so a new word needs new versions of those graders.
"""

from typing import NamedTuple


class Language(NamedTuple):
    words: dict[str, str]  # separated by commas
    scales: dict[int, str]  # under their power of ten
    has_decimal_comma: bool = False


SPANISH = Language(
    {
        "answer": "respuesta",
        "final": "definitiva",
        "option": "opción, letra, inciso",
        "I choose": "elijo, escojo",
        "is": "es, sería, fue, es igual a",
        "is correct": "correcta, correcto",
        "is wrong": "incorrecta, incorrecto, falsa, falso, errónea",
        "not": "no es, no está, no son, no sé, no creo, nunca, en vez de, en lugar de",
        "or": "o bien",
        "maybe": "quizá, quizás, tal vez, podría, puede ser, posiblemente, probablemente",
        "actually": "en realidad, perdón, corrección",
        "because": "porque, ya que, explicación",
        "therefore": "por lo tanto, por tanto, así que, entonces",
        "than": "más de, menos de, al menos",
        "the": "el, la, los, las",
        "has": "tiene",
        "yes": "sí",
    },
    {3: "mil", 6: "millón, millones", 12: "billón, billones"},
    has_decimal_comma=True,
)
FRENCH = Language(
    {
        "answer": "réponse",
        "final": "finale, définitive",
        "option": "choix, lettre",
        "I choose": "je choisis",
        "is": "est, c'est, sont, était, est de, font",
        "is correct": "correcte, bonne, juste",
        "is wrong": "faux, fausse, incorrecte, mauvaise",
        "not": "pas, n'est pas, jamais, plutôt que",
        "or": "ou",
        "and": "et",
        "maybe": "peut-être, pourrait, probablement",
        "actually": "en fait, pardon",
        "because": "parce que, puisque, explication",
        "therefore": "donc, ainsi",
        "than": "plus de, moins de, au moins",
        "the": "le, les",
        "it": "elle, il",
        "yes": "oui",
        "no": "non",
    },
    {3: "mille", 9: "milliard, milliards"},
    has_decimal_comma=True,
)
GERMAN = Language(
    {
        "answer": "antwort, lösung, ergebnis",
        "final": "endgültige, endgültiges",
        "final answer": "endergebnis",
        "option": "buchstabe",
        "I choose": "ich wähle",
        "is": "ist, sind, lautet, heißt, beträgt, ergibt",
        "is correct": "richtig, richtige, korrekt, korrekte, stimmt",
        "is wrong": "falsch, falsche, inkorrekt, scheidet aus, trifft nicht zu",
        "not": "nicht, kein, keine, weder, nie, statt",
        "or": "oder",
        "and": "und",
        "maybe": "vielleicht, möglicherweise, eventuell, wahrscheinlich, könnte",
        "actually": "eigentlich, korrektur, entschuldigung",
        "because": "weil, denn, erklärung, begründung",
        "therefore": "daher, deshalb, somit",
        "than": "mehr als, weniger als, mindestens, höchstens",
        "the": "der, die, das",
        "it": "sie, er",
        "yes": "ja",
        "no": "nein",
    },
    {3: "tausend", 6: "millionen, mio", 9: "milliarde, milliarden, mrd", 12: "billionen"},
    has_decimal_comma=True,
)
PORTUGUESE = Language(
    {
        "answer": "resposta",
        "option": "opção, a opção, alternativa, a alternativa, a letra",
        "I choose": "escolho",
        "is": "é, está, são, foi",
        "is correct": "correta, correto, certa, a correta",
        "is wrong": "incorreta, incorreto, errada, errado",
        "not": "não, nem, em vez de",
        "maybe": "talvez, poderia, pode ser, provavelmente",
        "actually": "na verdade, correção",
        "because": "pois, explicação",
        "therefore": "portanto, então",
        "than": "mais de, pelo menos",
        "it": "ela, ele",
        "yes": "sim",
    },
    {6: "milhão, milhões", 9: "bilhão, bilhões", 12: "trilhão, trilhões"},
    has_decimal_comma=True,
)
RUSSIAN = Language(
    {
        "answer": "ответ, ответом",
        "final": "окончательный, итоговый",
        "option": "вариант, буква",
        "I choose": "выбираю",
        "is": "это, является, равно, равен, равна, составляет, будет",
        "is correct": "правильный, правильно, правильным, верный, верно, верен",
        "is wrong": "неправильный, неправильно, неверный, неверно, неверен, не подходит",
        "not": "не, ни, вместо",
        "or": "или, либо",
        "and": "и",
        "maybe": "возможно, может, наверное, вероятно",
        "actually": "на самом деле, исправление, извините",
        "because": "потому что, так как, поскольку, объяснение",
        "therefore": "итак, следовательно, значит, таким образом",
        "than": "больше, меньше, более, менее",
        "it": "он, она",
        "yes": "да",
        "no": "нет",
    },
    {
        3: "тысяча, тысячи, тысяч, тыс",
        6: "миллион, миллиона, миллионов, млн",
        9: "миллиард, миллиарда, миллиардов, млрд",
        12: "триллион, триллиона, триллионов, трлн",
    },
    has_decimal_comma=True,
)
CHINESE = Language(
    {
        "answer": "答案, 答",
        "final": "最终, 最終",
        "option": "选项, 選項",
        "I choose": "选, 选择, 選擇",
        "is": "是, 就是, 为, 為, 等于, 等於, 应该是",
        "is correct": "正确, 正確, 正确的, 是对的",
        "is wrong": "不对, 不對, 不正确, 不正確, 错误, 錯誤, 错误的, 是错的",
        "not": "不是, 不选, 并非, 而非, 排除, 不等于, 不知道, 不确定, 不可能, 没有, 不认为",
        "or": "或, 或者, 还是, 還是",
        "and": "和",
        "maybe": "可能, 也许, 也許, 或许, 大概",
        "actually": "其实, 更正, 等等, 抱歉",
        "because": "因为, 因為, 解析, 解释",
        "therefore": "所以, 因此",
        "than": "超过, 至少, 大于, 小于, 不到",
        "it": "它",
    },
    {2: "百", 3: "千", 4: "万, 萬", 8: "亿, 億"},
)
JAPANESE = Language(
    {
        "answer": "答え, 回答, 解答, 正解",
        "final": "最終的な",
        "option": "選択肢",
        "is": "は, です, である, でした, になります",
        "is correct": "正しい, が正解",
        "is wrong": "不正解, 間違い, 誤り, 正しくない, 正しくありません, ではなく, ではない, ではありません, "
        "じゃない",
        "or": "または, あるいは, もしくは",
        "maybe": "たぶん, 多分, おそらく, かもしれ",
        "actually": "訂正, 実は",
        "because": "なぜなら, 理由, 解説",
        "therefore": "したがって, よって, つまり",
        "than": "以上, 以下, 未満",
        "yes": "はい",
        "no": "いいえ",
    },
    {12: "兆"},
)
KOREAN = Language(
    {
        "answer": "정답, 답, 답변",
        "final": "최종",
        "option": "선택지, 보기",
        "is": "은, 는, 입니다, 이다, 예요, 이에요",
        "is correct": "맞습니다, 옳습니다, 정답입니다",
        "is wrong": "오답, 오답입니다, 틀렸습니다, 틀립니다, 아닙니다, 아니다, 아니라, 아니고, 아닌, "
        "않습니다, 정답이 아닙니다",
        "or": "또는, 혹은, 아니면",
        "and": "그리고",
        "maybe": "아마, 아마도, 어쩌면, 수도 있습니다",
        "actually": "사실은, 정정",
        "because": "왜냐하면, 해설, 설명",
        "therefore": "따라서, 그러므로",
        "than": "이상, 이하, 미만",
        "no": "아니요",
    },
    {2: "백", 3: "천", 4: "만", 8: "억", 12: "조"},
)
THAI = Language(
    {
        "answer": "คำตอบ, ตอบ",
        "final": "สุดท้าย",
        "option": "ตัวเลือก, ข้อ",
        "I choose": "เลือก",
        "is": "คือ, เป็น, เท่ากับ, ได้แก่",
        "is correct": "ถูกต้อง, ที่ถูกต้อง",
        "is wrong": "ผิด, ไม่ถูก, ไม่ถูกต้อง",
        "not": "ไม่ใช่, ไม่",
        "or": "หรือ",
        "and": "และ",
        "maybe": "อาจ, บางที, น่าจะ",
        "actually": "ที่จริง, ขอแก้ไข",
        "because": "เพราะ, เนื่องจาก, คำอธิบาย",
        "therefore": "ดังนั้น",
        "than": "มากกว่า, น้อยกว่า, อย่างน้อย",
        "": "ครับ, ค่ะ",
    },
    {2: "ร้อย", 3: "พัน", 4: "หมื่น", 5: "แสน", 6: "ล้าน"},
)
SWAHILI = Language(
    {
        "answer": "jibu",
        "final": "la mwisho",
        "option": "chaguo",
        "I choose": "nachagua, ninachagua",
        "is": "ni, ndio, ndiyo, ndilo, ni sawa na",
        "is correct": "sahihi",
        "is wrong": "kosa, makosa",
        "not": "si, sio, siyo, wala",
        "or": "ama",
        "maybe": "labda, huenda, pengine",
        "actually": "samahani, marekebisho",
        "because": "kwa sababu, kwa kuwa, maelezo",
        "therefore": "kwa hivyo, kwa hiyo",
        "than": "zaidi ya, chini ya, angalau",
        "no": "hapana",
    },
    {3: "elfu", 5: "laki", 6: "milioni", 9: "bilioni"},
)
# These three put no verb before an answer, so the noun that leads up to one, "capital", stands for "is".
BENGALI = Language(
    {
        "answer": "উত্তর, উত্তরটি",
        "final": "চূড়ান্ত",
        "option": "বিকল্প, অপশন",
        "is": "হল, হলো, হচ্ছে, হবে, রাজধানী",
        "is correct": "সঠিক",
        "is wrong": "ভুল, নয়, না",
        "or": "বা, অথবা, কিংবা",
        "and": "এবং, ও",
        "maybe": "হয়তো, সম্ভবত, হতে পারে",
        "actually": "আসলে, সংশোধন",
        "because": "কারণ, ব্যাখ্যা",
        "therefore": "সুতরাং, অতএব, তাই",
        "than": "বেশি, অন্তত",
        "yes": "হ্যাঁ",
    },
    {3: "হাজার", 5: "লাখ, লক্ষ", 6: "মিলিয়ন", 7: "কোটি", 9: "বিলিয়ন"},
)
TELUGU = Language(
    {
        "answer": "సమాధానం, జవాబు",
        "final": "తుది, చివరి",
        "option": "ఎంపిక",
        "is": "అనేది, అవుతుంది, రాజధాని",
        "is correct": "సరైన, సరైనది",
        "is wrong": "తప్పు, కాదు",
        "or": "లేదా",
        "and": "మరియు",
        "maybe": "బహుశా, కావచ్చు",
        "actually": "నిజానికి, సవరణ",
        "because": "ఎందుకంటే, వివరణ",
        "therefore": "కాబట్టి, అందువల్ల",
        "than": "కంటే, కనీసం",
        "yes": "అవును",
    },
    {3: "వెయ్యి, వేలు, వేల", 5: "లక్ష, లక్షలు, లక్షల", 6: "మిలియన్, మిలియన్లు, మిలియన్ల", 7: "కోటి, కోట్లు, కోట్ల"},
)
HINDI = Language(
    {
        "answer": "उत्तर, जवाब",
        "final": "अंतिम",
        "option": "विकल्प",
        "is": "है, हैं, होगा, राजधानी",
        "is correct": "सही",
        "is wrong": "गलत, ग़लत, नहीं",
        "or": "या, अथवा",
        "and": "और",
        "maybe": "शायद, संभवतः, हो सकता",
        "actually": "दरअसल, सुधार",
        "because": "क्योंकि, व्याख्या",
        "therefore": "इसलिए, अतः",
        "than": "से अधिक, से ज़्यादा, से कम",
        "it": "यह",
        "yes": "हाँ, हां",
    },
    {2: "सौ", 3: "हज़ार, हजार", 5: "लाख", 6: "मिलियन", 7: "करोड़", 9: "अरब"},
)
LANGUAGES = (
    *(SPANISH, FRENCH, GERMAN, PORTUGUESE, RUSSIAN, SWAHILI),
    *(CHINESE, JAPANESE, KOREAN, THAI, BENGALI, TELUGU, HINDI),
)

MINUS = "menos, moins, минус, 负, 負, マイナス, 마이너스, ลบ, hasi, ঋণাত্মক, మైనస్, माइनस"
PERCENT = (
    "por ciento, pour cent, prozent, por cento, процент, процента, процентов, パーセント, 퍼센트, "
    "เปอร์เซ็นต์, শতাংশ, శాతం, प्रतिशत"
)
PERCENT_BEFORE = "百分之, ร้อยละ, asilimia"
# Korean, Bengali and Telugu join these to a noun, which stays the same word.
PARTICLES = (
    "은, 는, 이, 가, 을, 를, 의, 에, 에서, 에게, 로, 으로, 와, 과, 도, 만, 까지, 부터, 보다, "
    "나, 이나, 고, 이고, 며, 이며, 라고, 이라고, 다, 이다, 입니다, 예요, 이에요, 야, 이야, "
    "였다, 이었다, 였습니다, 이었습니다, য়, তে, কে, টি, টা, లో, కి, కు, ని, ను, తో"
)
