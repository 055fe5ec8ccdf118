"""Any layer as PyTorch computes it, in float64.

PyTorch's own operator is called as it is wherever it can state the layer. Elsewhere it runs on an
input that is padded here. Each departure for a stated difference of the contract has a comment.
"""

import math

import torch
import torch.nn.functional as F


def function(name, x):
    return getattr(F, f"{name}{x.dim() - 2}d")


def pads_of(keys):
    """A begin and an end for each axis."""
    if not isinstance(keys["padding"], str):
        return keys["padding"]
    pairs = []
    for n, k, s, d in zip(
        keys["shape"][2:], keys["kernel"], keys["stride"], keys["dilation"]
    ):
        total = max((math.ceil(n / s) - 1) * s + (k - 1) * d + 1 - n, 0)
        half = (total + (keys["padding"] == "same_lower")) // 2
        pairs.append([half, total - half])
    return pairs


def is_native(keys):
    """Whether PyTorch has this padding, and for a sum this dilation."""
    symmetric = all(
        a == b and 2 * a <= k for (a, b), k in zip(pads_of(keys), keys["kernel"])
    )
    # Its 3-D average refuses an input shorter than the kernel, even if padding makes room.
    fits = all(k <= n for k, n in zip(keys["kernel"], keys["shape"][2:]))
    return symmetric and (
        keys["op"] == "max" or (fits and set(keys["dilation"]) == {1})
    )


def windows(x, keys, padding, overhang):
    """N, C, outputs..., taps. It has no outputs if no window fits."""
    rank, lengths = x.dim() - 2, x.shape[2:]
    x = F.pad(x, [pad for pair in pads_of(keys)[::-1] for pad in pair], value=padding)
    for axis, (begin, end) in enumerate(pads_of(keys)):
        k, s, d = (keys[key][axis] for key in ("kernel", "stride", "dilation"))
        reach, length = (k - 1) * d + 1, lengths[axis]
        room = length + begin + end - reach
        count = (-(-room // s) if keys["ceil_mode"] else room // s) + 1
        count -= keys["ceil_mode"] and (count - 1) * s >= length + begin
        x = F.pad(x.movedim(2 + axis, -1), (0, reach + s), value=overhang)
        x = x.movedim(-1, 2 + axis)
        x = x.unfold(2 + axis, reach, s)[..., ::d].narrow(2 + axis, 0, max(count, 0))
    return x.flatten(2 + rank)


def is_valid(keys):
    """Whether there are windows, and each has a real cell."""
    if "stride" not in keys:
        return True
    cells = windows(torch.ones(1, 1, *keys["shape"][2:]), keys, 0, 0).sum(-1)
    return cells.numel() > 0 and bool(cells.all())


def cell_numbers(x):
    return torch.arange(math.prod(x.shape[2:])).view(x.shape[2:]).expand(x.shape)


def maximum(x, keys):
    """y and the indices within each plane."""
    if "stride" not in keys:
        return function("adaptive_max_pool", x)(x, keys.get("output_size", 1), True)
    if is_native(keys):
        pads = [begin for begin, _ in pads_of(keys)]
        window = (
            keys["kernel"],
            keys["stride"],
            pads,
            keys["dilation"],
            keys["ceil_mode"],
        )
        return function("max_pool", x)(x, *window, True)
    y, taps = windows(x, keys, -math.inf, -math.inf).max(-1)
    return y, windows(cell_numbers(x), keys, -1, -1).gather(-1, taps[..., None])[..., 0]


def tied_gradient(x, dy, keys):
    """`split` is the gradient of amax, and `all` is that times the number of ties."""
    if "stride" in keys:
        parts = [(windows(x, keys, -math.inf, -math.inf), dy)]
    else:
        parts = []
        for output in torch.cartesian_prod(*map(torch.arange, dy.shape[2:])).view(
            -1, x.dim() - 2
        ):
            bounds = zip(output.tolist(), x.shape[2:], dy.shape[2:])
            box = [slice(i * n // m, -(-(i + 1) * n // m)) for i, n, m in bounds]
            parts.append((x[(..., *box)].flatten(2), dy[(..., *output.tolist())]))
    loss = 0
    for taps, weight in parts:
        y = taps.amax(-1)
        ties = (taps == y[..., None]).sum(-1) if keys["ties"] == "all" else 1
        loss = loss + (y * weight * ties).sum()
    return torch.autograd.grad(loss, x)[0]


def average(x, keys):
    if "stride" not in keys:
        return function("adaptive_avg_pool", x)(x, keys.get("output_size", 1))
    divisor = (
        math.prod(keys["kernel"]) if keys["divisor"] == "full" else keys["divisor"]
    )
    named = isinstance(divisor, str)
    if is_native(keys) and (named or (x.dim() > 3 and divisor % 1 == 0)):
        window = (keys["kernel"], keys["stride"], [begin for begin, _ in pads_of(keys)])
        override = () if named else (int(divisor),)
        return function("avg_pool", x)(
            x, *window, keys["ceil_mode"], divisor != "valid", *override
        )
    if named:
        divisor = windows(torch.ones_like(x), keys, float(divisor == "padded"), 0).sum(
            -1
        )
    return windows(x, keys, 0, 0).sum(-1) / divisor


def norm(x, keys):
    """PyTorch's lp_pool omits the absolute value and rescales clipped windows. Its norm does not."""
    if "stride" not in keys:
        return torch.linalg.vector_norm(x, keys["p"], tuple(range(2, x.dim())), True)
    return torch.linalg.vector_norm(windows(x, keys, 0, 0), keys["p"], -1)


def unpool(x, indices, keys):
    """PyTorch lets any duplicate win, and gives each a gradient. So the losers are sent aside."""
    flat, cells = indices.flatten(2), math.prod(keys["output_size"])
    overwritten = (flat[..., :, None] == flat[..., None, :]).triu(1).any(-1)
    flat = flat.masked_fill(overwritten, cells)
    y = torch._C._nn.max_unpool2d(
        x.flatten(2)[..., None], flat[..., None], (cells + 1, 1)
    )
    return y[:, :, :cells].reshape(*x.shape[:2], *keys["output_size"])


def in_convention(indices, plane, convention):
    """From indices within each plane of these lengths."""
    if convention == "tensor_column_major":
        numbers = torch.arange(math.prod(plane)).view(tuple(plane)[::-1])
        indices = numbers.permute(*reversed(range(len(plane)))).flatten()[indices]
    if convention == "plane":
        return indices
    planes = torch.arange(math.prod(indices.shape[:2]))
    return indices + planes.view(*indices.shape[:2], *[1] * len(plane)) * math.prod(
        plane
    )
