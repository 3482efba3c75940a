"""Calls to the operators of network layers, written as in tensor_calls.py."""

import torch
from draw import FLOATS, REALS, WIDE, below, distinct, positive, with_edges

CALLS = []


def call(function):
    CALLS.append(function)
    return function


def image(d, spatial, channels=None, least=1):
    """A shape with a batch, channels and `spatial` more dimensions."""
    return [d.between(1, 3), channels or d.pick([1, 2, 3, 8, 19]), *d.each(spatial, least, [40, 14, 7][spatial - 1])]


def optional(d, shape, dtype):
    return d.weight(shape, dtype) if d.chance(0.7) else None


@call
def activation(d):
    name = d.pick(
        "relu relu6 elu selu celu gelu silu mish leaky_relu hardtanh hardswish hardsigmoid hardshrink softplus "
        "softshrink softsign tanhshrink logsigmoid"
    )
    x = d.tensor(d.shape(), d.pick(FLOATS))
    return d.pick([f"F.{name}({x})"] * 9 + [f"F.gelu({x}, approximate='tanh')", f"F.glu({x})"])


@call
def linear(d):
    (inputs, outputs), dtype = d.each(2, 1, 70), d.pick(FLOATS)
    x = d.tensor([*d.shape(0, 2), inputs], dtype)
    return f"F.linear({x}, {d.weight([outputs, inputs], dtype)}, {optional(d, [outputs], dtype)})"


@call
def convolution(d):
    spatial, dtype, groups = d.pick([1, 2, 2, 2, 3]), d.pick(WIDE), d.pick([1, 1, 1, 2, 3, 17])
    inputs, outputs = (1, d.between(1, 2)) if groups == 17 else d.each(2, 1, 20)
    kernel = d.pick([[1] * spatial, [3] * spatial, d.each(spatial, 1, 5)])
    x, weight = (
        d.tensor(image(d, spatial, groups * inputs), dtype),
        d.weight([groups * outputs, inputs, *kernel], dtype),
    )
    stride, dilation = (d.each(spatial, 1, d.pick([1, 3])) for _ in range(2))
    padding = d.pick([d.each(spatial, 0, 3)] * 4 + ["'same'", "'valid'"])
    bias = optional(d, [groups * outputs], dtype)
    return f"torch.conv{spatial}d({x}, {weight}, {bias}, {stride}, {padding}, {dilation}, {groups})"


@call
def transposed_convolution(d):
    spatial, dtype, groups = d.pick([1, 2, 2, 3]), d.pick(WIDE), d.pick([1, 1, 2, 3])
    inputs, outputs = d.each(2, 1, 6)
    x = d.tensor(image(d, spatial, groups * inputs), dtype)
    weight, bias = (
        d.weight([groups * inputs, outputs, *d.each(spatial, 1, 4)], dtype),
        optional(d, [groups * outputs], dtype),
    )
    settings = f"{d.each(spatial, 1, 3)}, {d.each(spatial, 0, 2)}, {d.each(spatial, 0, 1)}, {groups}"
    return f"torch.conv_transpose{spatial}d({x}, {weight}, {bias}, {settings}, {d.each(spatial, 1, 2)})"


@call
def pooling(d):
    spatial = d.pick([1, 2, 2, 3])
    x, kernel = d.tensor(image(d, spatial), d.pick(FLOATS)), d.each(spatial, 1, 4)
    window = f"{kernel}, {d.each(spatial, 1, 3)}, {[d.between(0, size // 2) for size in kernel]}"
    if d.chance():
        return f"F.avg_pool{spatial}d({x}, {window}, {d.chance()}, {d.chance()})"
    return f"F.max_pool{spatial}d{d.pick(['', '_with_indices'])}({x}, {window}, {d.each(spatial, 1, 2)}, {d.chance()})"


@call
def adaptive_pooling(d):
    spatial = d.between(1, 3)
    x = d.tensor(image(d, spatial), d.pick(WIDE))
    return f"F.adaptive_{d.pick('avg max')}_pool{spatial}d({x}, {d.each(spatial, 1, 6)})"


@call
def padding(d):
    spatial, mode = d.between(1, 3), d.pick("constant reflect replicate circular")
    x = d.tensor(image(d, spatial, least=2), d.pick(REALS), with_edges)
    value = d.pick([None, 1.0]) if mode == "constant" else None
    return f"F.pad({x}, {d.each(2 * spatial, -1 if mode == 'constant' else 0, 3)}, '{mode}', {value})"


@call
def resizing(d):
    spatial = d.pick([1, 2, 2, 2, 3])
    mode = d.pick(
        ["nearest", "nearest-exact", "area", *[["linear"], ["bilinear", "bicubic"], ["trilinear"]][spatial - 1]]
    )
    corners = d.chance() if "linear" in mode or mode == "bicubic" else None
    smooth = mode.startswith("bi") and d.chance()
    # PyTorch's antialiasing repeats the first row when the result is one pixel wide.
    size = f"size={d.each(spatial, 2 if smooth else 1, 20)}"
    size = d.pick([size, f"scale_factor={d.pick([0.5, 0.75, 1.0, 1.5, 2.0, 3.0])}"])
    x = d.tensor(image(d, spatial, least=4) if smooth else image(d, spatial), d.pick(WIDE))
    return f"F.interpolate({x}, {size}, mode='{mode}', align_corners={corners}, antialias={smooth})"


@call
def sampling(d):
    spatial, dtype = d.pick([2, 2, 3]), d.pick(WIDE)
    shape = image(d, spatial)
    x, grid = d.tensor(shape, dtype), d.tensor([shape[0], *d.each(spatial, 1, 5), spatial], dtype)
    modes = f"'{d.pick('bilinear nearest bicubic')}', '{d.pick('zeros border reflection')}'"
    return f"F.grid_sample({x}, {grid}, {modes}, {d.chance()})"


@call
def patches(d):
    x = d.tensor(image(d, 2, d.pick([4, 8, 9, 12])), d.pick(FLOATS))
    window = f"{d.each(2, 1, 3)}, {d.each(2, 1, 2)}, {d.each(2, 0, 2)}, {d.each(2, 1, 3)}"
    shuffle = f"torch.{d.pick('pixel_shuffle pixel_unshuffle channel_shuffle')}({x}, {d.between(1, 3)})"
    return d.pick([shuffle, f"F.unfold({x}, {window})", f"F.fold(F.unfold({x}, {window}), {x}.shape[2:], {window})"])


@call
def normalization(d):
    groups, dtype = d.between(1, 3), d.pick(WIDE)
    shape = image(d, d.between(1, 3), groups * d.between(1, 6), least=3)
    # A constant row has no variance, and its result is all rounding.
    x, name = d.tensor(shape, dtype, distinct), d.pick("batch group instance layer rms")
    sizes = shape[d.between(1, len(shape) - 1) :] if name in ("layer", "rms") else shape[1:2]
    weight, bias = optional(d, sizes, dtype), optional(d, sizes, dtype)
    if name == "batch":
        return f"F.batch_norm({x}, {d.weight(sizes, dtype)}, {d.weight(sizes, dtype, positive)}, {weight}, {bias})"
    rest = {"group": f"{groups}, {weight}, {bias}", "instance": f"None, None, {weight}, {bias}"}
    rest |= {"layer": f"{sizes}, {weight}, {bias}", "rms": f"{sizes}, {weight}"}
    return f"F.{name}_norm({x}, {rest[name]})"


@call
def attention(d):
    (batch, heads), (queries, keys, width), dtype = d.each(2, 1, 3), d.each(3, 1, 20), d.pick(WIDE)
    group, causal = d.pick([1, 1, 2]), d.chance(0.3)
    query = d.tensor([batch, heads * group, queries, width], dtype)
    key, value = (d.tensor([batch, heads, keys, width], dtype) for _ in range(2))
    mask_shape = [*d.broadcastable([batch, heads * group]), queries, keys]
    mask = None if causal or d.chance(0.3) else d.tensor(mask_shape, d.pick([torch.bool, dtype]))
    return f"F.scaled_dot_product_attention({query}, {key}, {value}, {mask}, 0.0, {causal}, enable_gqa={group > 1})"


@call
def embedding(d):
    rows = d.between(1, 20)
    ids = d.tensor(d.shape(2, 2, empty=False), d.pick([torch.int64, torch.int32]), below(rows))
    table = d.weight([rows, d.between(1, 20)], d.pick(WIDE))
    return d.pick([f"F.embedding({ids}, {table})", f"F.embedding_bag({ids}, {table}, mode='{d.pick('sum mean max')}')"])


@call
def loss(d):
    shape, dtype, reduction = d.shape(2, 3, empty=False), d.pick(WIDE), f"reduction='{d.pick('none mean sum')}'"
    x = d.tensor(shape, dtype)
    if d.chance():
        name = d.pick("mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits soft_margin_loss")
        return f"F.{name}({x}, {d.tensor(shape, dtype)}, {reduction})"
    classes = d.tensor([shape[0], *shape[2:]], torch.int64, below(shape[1]))
    weight = d.pick([None, d.weight(shape[1:2], dtype, positive)])
    return f"F.{d.pick('cross_entropy nll_loss')}({x}, {classes}, {weight}, {reduction})"


def boxes(shape, dtype):
    corners = torch.randint(-32, 200, (shape[0], 2))
    return (torch.cat([corners, corners + torch.randint(0, 160, (shape[0], 2))], 1) / 16).to(dtype)


@call
def suppression(d):
    count, dtype = d.between(0, 60), d.pick(WIDE)
    found, scores = d.plain([count, 4], dtype, boxes), d.tensor([count], dtype, distinct)
    return f"torch.ops.torchvision.nms({found}, {scores}, {d.pick([0.0, 0.31, 0.5, 0.72])})"


@call
def regions(d):
    (height, width), dtype, shape = d.each(2, 1, 4), d.pick(WIDE), image(d, 2, d.between(1, 9))

    def numbered_boxes(sizes, dtype):
        return torch.cat([torch.randint(shape[0], (sizes[0], 1)).to(dtype), boxes(sizes, dtype)], 1)

    x, rois = d.tensor(shape, dtype), d.plain([d.between(0, 6), 5], dtype, numbered_boxes)
    settings = f"{d.pick([0.25, 0.5, 1.0])}, {height}, {width}, {d.between(-1, 3)}, {d.chance()}"
    return f"torch.ops.torchvision.roi_align({x}, {rois}, {settings})"


@call
def deformable_convolution(d):
    (groups, offset_groups), kernel, dtype = d.each(2, 1, 2), d.each(2, 1, 3), d.pick(WIDE)
    stride, padding, dilation = d.each(2, 1, 2), d.each(2, 0, 2), d.each(2, 1, 2)
    shape, outputs = image(d, 2, 2 * d.between(1, 4), least=5), groups * d.between(1, 5)
    plane = [(shape[2 + i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1) // stride[i] + 1 for i in range(2)]
    taps = offset_groups * kernel[0] * kernel[1]
    x, weight = d.tensor(shape, dtype), d.weight([outputs, shape[1] // groups, *kernel], dtype)
    offset, mask = d.tensor([shape[0], 2 * taps, *plane], dtype), d.tensor([shape[0], taps, *plane], dtype)
    settings = ", ".join(map(str, [*stride, *padding, *dilation, groups, offset_groups, d.chance()]))
    bias = d.weight([outputs], dtype)
    return f"torch.ops.torchvision.deform_conv2d({x}, {weight}, {offset}, {mask}, {bias}, {settings})"
