"""A backgammon board, as text and as a picture. Points are numbered from White's home."""

from rl_triad.compiled import Ints
from rl_triad.envs.canvas import INK, Canvas
from rl_triad.envs.dynamics import State
from rl_triad.showcases.checkers import BAR, CHECKERS

_NAMES = ("White", "Black")
_COLORS = ("white", INK)


def _status(sides: Ints, player: int, dice: State) -> str:
    off = ", ".join(
        f"{name} {CHECKERS - side.sum()}" for name, side in zip(_NAMES, sides, strict=True)
    )
    return f"{_NAMES[player]} to play {dice[0]:.0f}-{dice[1]:.0f}. Borne off: {off}"


def board_text(sides: Ints, player: int, dice: State) -> str:
    def cell(point: int) -> str:
        white, black = sides[0, point], sides[1, 23 - point]
        return f"{white}W" if white else f"{black}B" if black else "."

    lines = [
        "".join(f"{text:>4}" for text in row)
        for points in (range(12, 24), range(11, -1, -1))
        for row in ([str(point + 1) for point in points], map(cell, points))
    ]
    bar = f"bar: White {sides[0, BAR]}, Black {sides[1, BAR]}"
    return "\n".join([*lines, bar, _status(sides, player, dice), ""])


def board_picture(sides: Ints, player: int, dice: State) -> Canvas:
    canvas = Canvas(-0.7, 12.7, -1.2, 11.2)
    canvas.box(-0.5, 12.5, 0, 11, "#e9dcc3")
    canvas.box(5.5, 6.5, 0, 11, "#b59f7a")

    def stack(x: float, base: float, way: int, colour: int, count: int) -> None:
        for k in range(count):
            y = base + way * (0.5 + k * min(0.9, 4.2 / count))
            canvas.circle((x, y), 0.45, INK)
            canvas.circle((x, y), 0.4, _COLORS[colour] if colour == 0 else "#444444")

    for point in range(24):
        column = 11 - point if point < 12 else point - 12
        x, (base, way) = column + (column > 5), (0, 1) if point < 12 else (11, -1)
        shade = "#a9714b" if point % 2 else "#cdb68e"
        canvas.polygon([(x - 0.45, base), (x + 0.45, base), (x, base + 4.6 * way)], shade)
        stack(x, base, way, 0, sides[0, point])
        stack(x, base, way, 1, sides[1, 23 - point])
    stack(6, 5.5, 1, 0, sides[0, BAR])
    stack(6, 5.5, -1, 1, sides[1, BAR])
    canvas.text((6, -0.6), _status(sides, player, dice), 0.5)
    return canvas
