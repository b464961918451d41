"""Bars of fuse's counts over Triton's, as SVG."""

from html import escape

from .tables import EXACT, FAST, Results, ratio

_PANELS = {"warp_instructions": "Warp instructions", "sectors": "Global sectors"}
_SIDES = {FAST: ("--fast-math", "#1f6fb2"), EXACT: ("default", "#e0a458")}
_LEFT, _TOP, _PANEL, _LONGEST, _ROW, _BAR = 140, 84, 340, 280, 34, 13


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{_BAR - 1}" fill="{colour}"/>'


def _panel(results: Results, figure: str, left: int) -> list[str]:
    ratios = [{side: ratio(each, figure, side) for side in _SIDES} for each in results.values()]
    unit = _LONGEST / max(1, *(value for row in ratios for value in row.values()))
    line = f"M{left + unit:.1f} {_TOP - 6}v{_ROW * len(results) + 6}"
    parts = [
        _text(left, _TOP - 26, _PANELS[figure], 'font-weight="bold"'),
        _text(left + unit, _TOP - 10, "Triton = 1", 'text-anchor="middle" font-size="11"'),
    ]
    for index, row in enumerate(ratios):
        for offset, (side, value) in enumerate(row.items()):
            y = _TOP + index * _ROW + offset * _BAR
            parts.append(_bar(left, y, value * unit, _SIDES[side][1]))
            # Past the line, which would otherwise cross some labels.
            parts.append(
                _text(left + max(value, 1) * unit + 5, y + 10, f"{value:.2f}", 'font-size="11"')
            )
    return [*parts, f'<path d="{line}" stroke="#222" stroke-dasharray="4 3"/>']


def draw(results: Results) -> str:
    width, height = _LEFT + _PANEL * len(_PANELS), _TOP + _ROW * len(results) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(12, 24, "fuse over Triton on the simulator: counts, not time. Shorter is better."),
    ]
    for index, (label, colour) in enumerate(_SIDES.values()):
        x = width - 220 + 120 * index
        parts += [_bar(x, 13, _BAR - 1, colour), _text(x + 18, 24, label)]
    for index, name in enumerate(results):
        parts.append(_text(_LEFT - 10, _TOP + index * _ROW + 17, name, 'text-anchor="end"'))
    for index, figure in enumerate(_PANELS):
        parts += _panel(results, figure, _LEFT + index * _PANEL)
    return "\n".join([*parts, "</svg>\n"])
