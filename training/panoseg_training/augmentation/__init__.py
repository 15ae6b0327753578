"""Other versions of a training panorama: moved, recoloured, with things added, or pieced together."""
