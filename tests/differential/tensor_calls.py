"""Calls to the general operators. Each function takes a Draw, and gives the text of an expression.

A call need not be valid: one that PyTorch rejects is drawn again.
"""

import math

import torch
from draw import (
    ANY,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    WIDE,
    below,
    distinct,
    positive,
    random_values,
    with_edges,
)

CALLS = []


def call(function):
    CALLS.append(function)
    return function


@call
def unary(d):
    name = d.pick(
        "abs neg sign ceil floor round trunc frac sqrt rsqrt reciprocal square exp exp2 expm1 log log2 log10 log1p sin "
        "cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc erfinv logit nan_to_num isnan isinf "
        "isfinite signbit logical_not bitwise_not deg2rad"
    )
    return f"torch.{name}({d.tensor(d.shape(), d.pick(REALS), with_edges)})"


@call
def special(d):
    name = d.pick("gammaln digamma i0 i0e i1 i1e ndtr log_ndtr erfcx entr sinc expit")
    return f"torch.special.{name}({d.tensor(d.shape(), d.pick(WIDE), positive)})"


@call
def binary(d):
    name = d.pick("add sub mul div maximum minimum fmax fmin atan2 hypot logaddexp xlogy")
    shape = d.shape()
    a, b = (d.tensor(d.broadcastable(shape), d.pick(REALS), with_edges) for _ in range(2))
    return f"torch.{name}({a}, {b})"


@call
def with_number(d):
    x = d.tensor(d.shape(), d.pick(REALS), with_edges)
    return d.pick([f"{x} {d.pick('+ - * / ** == < >=')} {d.number()}", f"{d.number()} {d.pick('+ - * /')} {x}"])


@call
def division(d):
    shape = d.shape()
    a, b = d.tensor(shape, d.pick(NUMBERS)), d.tensor(d.broadcastable(shape), d.pick(NUMBERS), positive)
    b = d.pick([b, f"-{b}", 3, -2, 0.75])
    rounded = f"torch.div({a}, {b}, rounding_mode='{d.pick('floor trunc')}')"
    return d.pick([rounded, f"torch.{d.pick('remainder fmod floor_divide')}({a}, {b})"])


@call
def comparison(d):
    shape = d.shape()
    a, b = (d.tensor(d.broadcastable(shape), d.pick(REALS), with_edges) for _ in range(2))
    return f"torch.{d.pick('eq ne lt le gt ge logical_and logical_or logical_xor')}({a}, {b})"


@call
def bitwise(d):
    shape = d.shape()
    a, b = (d.tensor(d.broadcastable(shape), d.pick(INTEGERS + [torch.bool]), below(7)) for _ in range(2))
    return f"torch.bitwise_{d.pick('and or xor left_shift right_shift')}({a}, {b})"


@call
def ternary(d):
    shape, dtype = d.shape(), d.pick(NUMBERS)
    a, b, c = (d.tensor(d.broadcastable(shape), dtype) for _ in range(3))
    mask = d.tensor(d.broadcastable(shape), torch.bool)
    chosen = [f"torch.where({mask}, {a}, {b})", f"{a}.masked_fill({mask}, {d.number()})"]
    return d.pick([*chosen, f"torch.{d.pick('clamp lerp addcmul')}({a}, {b}, {c})", f"{a}.clamp(-1, {d.number()})"])


@call
def in_place(d):
    shape = d.shape()
    a, b = d.tensor(shape, d.pick(NUMBERS)), d.tensor(d.broadcastable(shape), d.pick(REALS))
    return f"{a}.clone().{d.pick('add_ sub_ mul_ clamp_min_ ge_')}({b})"


@call
def conversion(d):
    target = d.pick(ANY)
    # A float outside an integer's range has no defined conversion.
    values = positive if target == torch.uint8 else random_values
    return f"{d.tensor(d.shape(), d.pick(NUMBERS), values)}.to({target})"


@call
def complex_numbers(d):
    shape = d.shape()
    a, b = d.tensor(shape, d.pick(COMPLEX)), d.tensor(d.broadcastable(shape), d.pick(WIDE + COMPLEX))
    alone = f"torch.{d.pick('abs angle exp real imag conj_physical neg sum view_as_real')}({a})"
    return d.pick([alone, f"{a} {d.pick('+ - * ==')} {b}", f"{b} / ({a} + 0.03)"])


@call
def reduction(d):
    shape = d.shape()
    x = d.tensor(shape, d.pick(REALS), d.pick([random_values, with_edges]))
    name = d.pick("sum mean amax amin nansum logsumexp")
    over_one = f"torch.{d.pick('any all argmax argmin max min')}({x}, {d.dim(shape)}, {d.chance()})"
    whole = f"torch.{d.pick('sum mean max min any all argmax count_nonzero')}({x})"
    return d.pick([f"torch.{name}({x}, {d.dims(shape)}, {d.chance()})", over_one, whole])


@call
def statistics(d):
    shape = d.shape(1)
    x, dims = d.tensor(shape, d.pick(WIDE)), d.dims(shape)
    spread = f"torch.{d.pick('var std var_mean std_mean')}({x}, {dims}, {d.chance()}, {d.chance()})"
    norm = f"torch.linalg.vector_norm({x}, {d.pick([0, 1, 2, 3, 1.5])}, {dims}, {d.chance()})"
    return d.pick([spread, norm, f"torch.prod({x}, {dims[0]})"])


@call
def scan(d):
    shape = d.shape()
    name = d.pick("cumsum cumprod cummax cummin logcumsumexp softmax log_softmax")
    return f"torch.{name}({d.tensor(shape, d.pick(WIDE + INTEGERS))}, {d.dim(shape)})"


@call
def ordering(d):
    shape = d.shape(1, empty=False)
    dim = d.dim(shape)
    if d.chance():
        x = d.tensor(shape, d.pick(REALS), with_edges)
        return f"torch.sort({x}, stable=True, dim={dim}, descending={d.chance()})"
    x, k = d.tensor(shape, d.pick(WIDE + [torch.int64]), distinct), d.between(1, shape[dim])
    return d.pick([f"{x}.topk({k}, {dim}, {d.chance()})", f"{x}.kthvalue({k}, {dim})", f"{x}.median({dim})"])


@call
def searching(d):
    dtype = d.pick(WIDE + INTEGERS)
    x, edges = d.tensor(d.shape(1), dtype), f"{d.tensor([d.between(1, 9)], dtype)}.sort()[0]"
    places = f"torch.bucketize({x}, {edges}, right={d.chance()})"
    return d.pick([places, f"torch._unique2({x}, True, True, True)", f"{x}.nonzero()", f"{x}[{x} > 0]"])


@call
def reshaping(d):
    shape = d.shape(1)
    x, a, b = d.tensor(shape, d.pick(ANY)), d.dim(shape), d.dim(shape)
    methods = [
        f"reshape({d.rng.sample(shape, len(shape))})",
        f"flatten({a}, {b})",
        f"transpose({a}, {b})",
        f"movedim({a}, {b})",
        f"unsqueeze({a}).squeeze({b})",
        f"diagonal({d.between(-2, 2)}, {a}, {b})",
        f"unfold({a}, {d.between(1, 3)}, {d.between(1, 3)})",
        f"narrow({a}, {d.between(-2, 2)}, {d.between(0, 2)})",
        f"select({a}, {d.between(-3, 3)})",
        f"flip({d.dims(shape)})",
        f"roll({d.between(-9, 9)}, {a})",
        f"repeat({d.each(len(shape) + d.between(0, 1), 1, 3)})",
        f"repeat_interleave({d.between(1, 3)}, {a})",
        f"{d.pick('tril triu')}({d.between(-2, 2)})",
        f"{d.pick('chunk split tensor_split')}({d.between(1, 4)}, {a})",
        f"unbind({a})",
    ]
    return f"{x}.{d.pick(methods)}"


@call
def joining(d):
    shape, name, dtype = d.shape(1), d.pick("cat stack"), d.pick(ANY)
    dim, parts = d.dim(shape), []
    for _ in range(d.between(1, 4)):
        if name == "cat":
            shape[dim] = d.between(0, 5)
        parts.append(d.tensor(shape, dtype if d.chance(0.8) else d.pick(REALS)))
    return f"torch.{name}([{', '.join(parts)}], {dim})"


@call
def subscript(d):
    shape = d.shape(1, empty=False)
    x, common, items = d.tensor(shape, d.pick(ANY)), d.shape(1, 2), []
    for size in shape[: d.between(1, len(shape))]:
        if d.chance(0.4):
            items.append(d.tensor(d.broadcastable(common) or [1], torch.int64, below(size, -size)))
        else:
            part = f"{d.between(-size - 1, size)}:{d.between(-size, size + 2)}:{d.between(1, 3)}"
            items.append(d.pick([":", "None, :", part, str(d.between(-size, size - 1))]))
    return f"{x}[{', '.join(items)}]"


@call
def gathering(d):
    shape = d.shape(1, empty=False)
    x, dim = d.tensor(shape, d.pick(ANY)), d.dim(shape)
    if d.chance():
        index = d.tensor([d.between(0, 6)], d.pick([torch.int64, torch.int32]), below(shape[dim]))
        return f"{x}.index_select({dim}, {index})"
    return f"{x}.gather({dim}, {d.tensor([d.between(1, size) for size in shape], torch.int64, below(shape[dim]))})"


@call
def scattering(d):
    shape, dtype = d.shape(1, empty=False), d.pick(WIDE + INTEGERS)
    x, dim = d.tensor(shape, dtype), d.dim(shape)
    source = d.tensor(shape, dtype)
    if d.chance(0.3):
        return f"{x}.index_add({dim}, {d.tensor([shape[dim]], torch.int64, below(shape[dim]))}, {source})"
    index = d.tensor([d.between(1, size) for size in shape], torch.int64, below(shape[dim]))
    reduce = f"scatter_reduce({dim}, {index}, {source}, '{d.pick('sum mean amax amin')}', include_self={d.chance()})"
    return f"{x}.{d.pick([f'scatter({dim}, {index}, 2)', f'scatter_add({dim}, {index}, {source})', reduce])}"


@call
def product(d):
    (m, k, n), batch, dtype = d.each(3, 0, 40), d.shape(0, 2), d.pick(FLOATS + COMPLEX + [torch.int64])
    a = d.tensor(d.pick([[k], [*d.broadcastable(batch), m, k], [*batch, m, k]]), dtype)
    return f"{a} @ {d.weight(d.pick([[k], [k, n], [*d.broadcastable(batch), k, n]]), dtype)}"


@call
def einsum(d):
    sizes, dtype = dict(zip("ijkl", d.each(4, 1, 6))), d.pick(WIDE)
    terms = ["".join(d.pick(list(sizes)) for _ in range(d.between(1, 3))) for _ in range(d.between(1, 3))]
    used = sorted(set("".join(terms)))
    kept = "".join(d.rng.sample(used, d.between(0, len(used))))
    operands = ", ".join(d.tensor([sizes[letter] for letter in term], dtype) for term in terms)
    return f"torch.einsum('{','.join(terms)}->{kept}', [{operands}])"


@call
def fourier(d):
    shape, name = d.shape(1, 3, empty=False), d.pick("fft ifft rfft irfft")
    x, norm = d.tensor(shape, d.pick(WIDE if name == "rfft" else WIDE + COMPLEX)), d.pick("backward forward ortho")
    if d.chance(0.3):
        return f"torch.fft.{name}n({x}, None, {d.dims(shape)}, '{norm}')"
    return f"torch.fft.{name}({x}, {d.pick([None, d.between(2, 130)])}, {d.dim(shape)}, '{norm}')"


@call
def spectrogram(d):
    size, dtype = d.between(8, 64), d.pick(WIDE)
    x = d.tensor([d.between(1, 3), d.between(70, 300)], dtype)
    settings = f"{size}, {d.between(1, size // 2)}, {size}, {d.weight([size], dtype, positive)}"
    spectrum = f"torch.stft({x}, {settings}, normalized={d.chance()}, return_complex=True)"
    return d.pick([spectrum, f"torch.istft({spectrum}, {settings})"])


@call
def linear_algebra(d):
    n, batch, dtype = d.between(1, 9), d.shape(0, 2), d.pick(WIDE)

    def well_conditioned(shape, dtype):
        return random_values(shape, dtype) / math.sqrt(n) + 4 * torch.eye(n, dtype=dtype)

    a, b = d.plain([*batch, n, n], dtype, well_conditioned), d.tensor([*batch, n, d.between(1, 4)], dtype)
    symmetric = f"{a} @ {a}.transpose(-1, -2)"
    calls = [f"{d.pick('inv det slogdet svdvals pinv qr')}({a})", f"solve({a}, {b})"]
    return f"torch.linalg.{d.pick([*calls, f'cholesky({symmetric})', f'eigvalsh({symmetric})'])}"
