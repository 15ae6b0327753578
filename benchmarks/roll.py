"""How far `indoor`'s labels depend on where the seam is.

python benchmarks/roll.py PHOTO...
"""

import sys
from pathlib import Path

import numpy as np

import panoseg
from harness import check, report
from peers import model_sized

# Not a multiple of a token's 16 columns, and far from the half turn that the second view already makes.
COLUMNS = 297


def main(photos: list[Path]) -> None:
    segmenter, rows = panoseg.load("indoor"), []
    for photo in photos:
        image = model_sized(photo)
        plain = segmenter.segment(image).labels
        rolled_back = np.roll(segmenter.segment(np.roll(image, COLUMNS, axis=1)).labels, -COLUMNS, axis=1)
        changes = (plain != np.roll(plain, 1, axis=1)).sum(axis=0)
        rows.append(
            {
                "Photo": photo.name,
                "Same labels": float((plain == rolled_back).mean()),
                "Rows that change at the seam": int(changes[0]),
                "At the mean column": float(changes.mean()),
                "At the worst column": int(changes.max()),
            }
        )
    report(f"Rolled by {COLUMNS} of 1024 columns, and back", rows)
    check("least share of the same labels", min(row["Same labels"] for row in rows), at_least=0.94)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
