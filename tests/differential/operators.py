"""One operator a case, on random dtypes, shapes and layouts."""

import layer_calls
import tensor_calls
from draw import random_recipes

CASES = 500
TOLERANCE = 2e-5
# Exporting costs many times what scripting does.
FORMATS = {"script": 50, "trace": 20, "frozen": 5, "lite": 5, "flatbuffer": 10, "export": 7, "core": 2, "pte": 1}


def kind_from(write_call):
    return lambda d, saved_as: d.case([f"return {write_call(d)}"], saved_as, TOLERANCE)


def recipes(seed, amount):
    kinds = {call.__name__: kind_from(call) for call in tensor_calls.CALLS + layer_calls.CALLS}
    return random_recipes(seed, CASES * amount, kinds, FORMATS)
