"""Pixels as directions on the sphere, and back."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Mode = Literal["bilinear", "nearest"]


def rays(size: tuple[int, int], device: torch.device | str | None = None) -> Tensor:
    """The unit direction through each pixel's centre, [H, W, 3]."""
    height, width = size
    pitch = math.pi * (0.5 - _centres(height))[:, None]
    yaw = math.tau * (_centres(width) - 0.5)
    across, up, right, ahead = (part.float().to(device) for part in (pitch.cos(), pitch.sin(), yaw.sin(), yaw.cos()))
    # Each axis is one plane in memory, which is what vectorised arithmetic on x, y and z wants.
    return torch.stack([across * right, across * ahead, up.expand(height, width)]).movedim(0, -1)


def tangents(size: tuple[int, int]) -> Tensor:
    """At each pixel, the unit vectors to the east, to the north and outwards, as the rows of [H, W, 3, 3]."""
    outwards = rays(size)
    east = F.normalize(torch.linalg.cross(outwards, torch.tensor([0.0, 0, 1]).expand_as(outwards)), dim=-1)
    return torch.stack([east, torch.linalg.cross(east, outwards), outwards], dim=-2)


def points(depth: Tensor) -> Tensor:
    """Depth [..., H, W] to positions [..., H, W, 3]. Missing pixels land on the origin."""
    directions = rays((depth.shape[-2], depth.shape[-1]), depth.device)
    return (depth.unsqueeze(-3) * directions.movedim(-1, 0)).movedim(-3, -1)


def solid_angles(size: tuple[int, int]) -> Tensor:
    """The steradians that one pixel of each row covers, [H, 1]."""
    height, width = size
    edges = torch.linspace(math.pi / 2, -math.pi / 2, height + 1, dtype=torch.float64).sin()
    return (-edges.diff() * math.tau / width).float()[:, None]


def angles(directions: Tensor) -> tuple[Tensor, Tensor]:
    """Directions [..., 3] of any length to yaw (growing to the right) and pitch (growing upwards), in radians."""
    x, y, z = directions.unbind(-1)
    return torch.atan2(x, y), torch.atan2(z, torch.hypot(x, y))


def rotation(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Tensor:
    """A camera's pose in degrees as a matrix: world = R @ camera.

    As in GPano, the camera turns right by `yaw`, then looks up by `pitch`, then dips its right side by `roll`.
    """
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a), math.sin(a)) for a in map(math.radians, (yaw, pitch, roll)))
    turn = torch.tensor([[cy, sy, 0], [-sy, cy, 0], [0, 0, 1]])
    lift = torch.tensor([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    dip = torch.tensor([[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]])
    return (turn.double() @ lift.double() @ dip.double()).float()  # Autocast leaves float64 alone.


def sample(image: Tensor, directions: Tensor, mode: Mode = "bilinear") -> Tensor:
    """Look up a panorama [..., C, H, W] of any dtype in the directions [h, w, 3], giving [..., C, h, w]."""
    height, width = image.shape[-2:]
    yaw, pitch = angles(directions.to(image.device, torch.float32))
    if mode == "nearest":
        column = ((yaw / math.tau + 0.5) * width).long() % width
        row = ((0.5 - pitch / math.pi) * height).long().clamp_(0, height - 1)
        return image.flatten(-2)[..., row * width + column]

    planes = F.pad(image.reshape(-1, height, width), (1, 1), mode="circular").float()
    grid = torch.stack([yaw * (width / (width + 2) / math.pi), pitch * (-2 / math.pi)], dim=-1)
    values = F.grid_sample(planes[None], grid[None], padding_mode="border", align_corners=False)
    if not image.is_floating_point():
        values.round_()
    return values.to(image.dtype).reshape(*image.shape[:-2], *yaw.shape)


def rotate(image: Tensor, pose: Tensor, mode: Mode = "bilinear") -> Tensor:
    """What a camera with this pose stores of the level panorama [..., C, H, W]; `pose.T` undoes it.

    Only pixels move. An image of vectors must also have its values turned, to `pose.T @ v`.
    """
    directions = rays((image.shape[-2], image.shape[-1]), image.device)
    return sample(image, turn(directions, pose.to(directions)), mode)


def turn(vectors: Tensor, matrix: Tensor) -> Tensor:
    """`matrix @ v` for every v of an image [..., H, W, 3], with one matrix [..., 3, 3] per image."""
    planes = vectors.movedim(-1, -3)
    with torch.autocast(vectors.device.type, enabled=False):  # Sixteen bits would move a ray by a pixel.
        return torch.unflatten(matrix @ planes.flatten(-2), -1, planes.shape[-2:]).movedim(-3, -1)


def _centres(count: int) -> Tensor:
    return (torch.arange(count, dtype=torch.float64) + 0.5) / count
