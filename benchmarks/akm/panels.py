"""Generated panels for timing."""

import sys
from collections.abc import Iterator

import numpy as np

YEARS = 8
MOVES = ("anywhere", "sparse", "ring", "grid")


def panel_in_pieces(rows: int, moves: str, pieces: int) -> Iterator[dict[str, np.ndarray]]:
    """Workers move "anywhere", or only nearby on a "ring" or a "grid". "sparse" has small employers and few moves.

    Each piece has its own workers, and all share the employers.
    """
    rng = np.random.default_rng(1)  # simulation only
    rows_per_employer, moving = (10, 0.1) if moves == "sparse" else (50, 0.2)
    workers, side = rows // YEARS // pieces, int((rows / rows_per_employer) ** 0.5)
    employers = side * side
    sizes = rng.lognormal(0, 1, employers)
    ids = effects = None
    for piece in range(pieces):
        employer = np.empty((workers, YEARS), dtype=np.int64)
        employer[:, 0] = rng.choice(employers, workers, p=sizes / sizes.sum())
        for year in range(1, YEARS):
            last = employer[:, year - 1]
            if moves in ("anywhere", "sparse"):
                offer = rng.choice(employers, workers, p=sizes / sizes.sum())
            elif moves == "ring":
                offer = (last + rng.integers(-20, 21, workers)) % employers
            else:
                offer = (last + rng.integers(-1, 2, workers) + side * rng.integers(-1, 2, workers)) % employers
            employer[:, year] = np.where(rng.random(workers) < moving, offer, last)
        ids = rng.permutation(employers) if ids is None else ids  # they say nothing of who is near whom
        columns = {
            "worker": np.repeat(np.arange(workers) + piece * workers, YEARS),
            "employer": ids[employer.ravel()],
            "year": np.tile(np.arange(YEARS), workers),
            "x1": rng.normal(size=employer.size),
            "x2": rng.normal(size=employer.size),
        }
        wage = np.repeat(rng.normal(0, 0.5, workers), YEARS)
        effects = rng.normal(0, 0.4, employers) if effects is None else effects
        wage += effects[columns["employer"]]
        wage += 0.02 * columns["year"] + 0.1 * columns["x1"] - 0.05 * columns["x2"] + rng.normal(0, 0.2, employer.size)
        yield {**columns, "wage": wage}


if __name__ == "__main__":
    rows, moves, folder = sys.argv[1:]
    (columns,) = panel_in_pieces(int(rows), moves, 1)
    for name, values in columns.items():
        np.save(f"{folder}/{name}.npy", values)
