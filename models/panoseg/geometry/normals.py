"""Surface normals from depth: a total least squares plane through each pixel's 5 x 5 window."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from panoseg.geometry.sphere import points

# Each byte of a pixel that has no normal, in an image of 127.5 + 127.5 n.
MISSING_NORMAL = 128
_REACH = 2
# A CPU works through strips that stay in its cache; a GPU wants few, large launches.
_CPU_STRIP_PIXELS = 2**16
_GPU_STRIP_PIXELS = 2**22
# Below this the window's points lie on a line, or on a plane through the camera, as far as float64 can tell.
_DEGENERATE = 1e-7


def normals_from_depth(depth: Tensor) -> Tensor:
    """Depth [..., H, W] to unit normals [..., H, W, 3] that point away from the camera, and are 0 where unknown.

    The window wraps at the seam and gives missing pixels no weight.
    """
    height, width = depth.shape[-2:]
    images = depth.reshape(-1, height, width).float()
    weighted = torch.cat([(images > 0)[None], points(images).movedim(-1, 0)])  # [1 x y z, B, H, W]
    wrapped = torch.cat([weighted[..., -_REACH:], weighted, weighted[..., :_REACH]], dim=-1)
    padded = F.pad(wrapped, (0, 0, _REACH, _REACH))

    normals = images.new_empty(len(images), 3, height, width)
    rows = max(8, (_CPU_STRIP_PIXELS if depth.is_cpu else _GPU_STRIP_PIXELS) // (len(images) * width))
    for top in range(0, height, rows):
        # Near the poles a window spans micrometres, metres from the origin: float32 would cancel to nothing.
        strip = padded[:, :, top : top + rows + 2 * _REACH].double()
        normals[:, :, top : top + rows] = _fit_planes(strip).transpose(0, 1)
    return normals.movedim(1, -1).reshape(*depth.shape, 3)


def _fit_planes(strip: Tensor) -> Tensor:
    """Weights and points [4, B, h + 4, W + 4] to normals [3, B, h, W]."""
    x, y, z = strip[1:]
    count, sx, sy, sz = (_window_sum(plane) for plane in strip)

    def scatter(a: Tensor, b: Tensor, sum_a: Tensor, sum_b: Tensor) -> Tensor:
        return _window_sum(a * b).mul_(count).addcmul_(sum_a, sum_b, value=-1)

    xx, yy, zz = scatter(x, x, sx, sx), scatter(y, y, sy, sy), scatter(z, z, sz, sz)
    xy, xz, yz = scatter(x, y, sx, sy), scatter(x, z, sx, sz), scatter(y, z, sy, sz)
    trace = xx + yy + zz
    smallest = _smallest_eigenvalue(xx, yy, zz, xy, xz, yz)

    # The adjugate of (scatter - smallest I) is a positive multiple of n nᵀ, so it takes the pixel's own point to a
    # normal that already faces away from the camera, and takes a missing pixel to 0.
    xx, yy, zz = xx.sub_(smallest), yy.sub_(smallest), zz.sub_(smallest)
    axy, axz, ayz = _minor(xz, yz, xy, zz), _minor(xy, yz, xz, yy), _minor(xy, xz, yz, xx)
    own = strip[1:, :, _REACH:-_REACH, _REACH:-_REACH]
    normal = torch.stack(
        [
            _dot((_minor(yy, zz, yz, yz), axy, axz), own),
            _dot((axy, _minor(xx, zz, xz, xz), ayz), own),
            _dot((axz, ayz, _minor(xx, yy, xy, xy)), own),
        ]
    )
    length = _dot(normal, normal).sqrt_()
    least = _dot(own, own).sqrt_().mul_(trace.square_()).mul_(_DEGENERATE)
    return normal.mul_(torch.where((length > least) & (count >= 3), length.reciprocal(), 0)).nan_to_num_(0)


def _smallest_eigenvalue(xx: Tensor, yy: Tensor, zz: Tensor, xy: Tensor, xz: Tensor, yz: Tensor) -> Tensor:
    """Of symmetric 3 x 3 matrices, by the trigonometric solution of the characteristic cubic."""
    mean = (xx + yy).add_(zz).div_(3)
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    variance = _dot((xx, yy, zz), (xx, yy, zz)).add_(_dot((xy, xz, yz), (xy, xz, yz)), alpha=2).div_(6)
    spread = variance.sqrt()
    determinant = _dot((xx, xy, xz), (_minor(yy, zz, yz, yz), _minor(xz, yz, xy, zz), _minor(xy, yz, xz, yy)))
    angle = determinant.div_(variance.mul_(spread).mul_(2)).clamp_(-1, 1).acos_()
    return mean.addcmul_(spread, angle.add_(math.tau).div_(3).cos_(), value=2)


def _window_sum(plane: Tensor) -> Tensor:
    pairs = plane[..., :-1, :] + plane[..., 1:, :]
    columns = (pairs[..., :-3, :] + pairs[..., 2:-1, :]).add_(plane[..., 4:, :])
    pairs = columns[..., :-1] + columns[..., 1:]
    return (pairs[..., :-3] + pairs[..., 2:-1]).add_(columns[..., 4:])


def _minor(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    return (a * b).addcmul_(c, d, value=-1)


def _dot(a: Tensor | tuple[Tensor, ...], b: Tensor | tuple[Tensor, ...]) -> Tensor:
    return (a[0] * b[0]).addcmul_(a[1], b[1]).addcmul_(a[2], b[2])
