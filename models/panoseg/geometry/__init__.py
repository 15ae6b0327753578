"""Geometry on equirectangular panoramas, in torch, batched over leading dimensions and on either device.

The axes are x to the right, y to the image's centre and z up. Sizes are (height, width), and depth is the distance
along the ray in metres, with 0 for missing.
"""
