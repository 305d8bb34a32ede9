"""Draws docs/speed.svg from the benchmarks' recorded output and the peers' figures.

Run it as `python3 docs/chart.py` after replacing docs/h100.jsonl.
"""

import json
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parent
LEFT, UNIT, ROW, TOP = 290, 130, 20, 50


def records(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (DOCS / name).read_text().splitlines()]


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{content}</text>'


def main() -> None:
    ours = {record["case"]: record for record in records("h100.jsonl") if record["device"] == "cuda:0"}
    parts, longest = [], 1.0
    for row, peer in enumerate(peers := records("peers.jsonl")):
        case = ours[peer["case"]]
        ratio = peer["value"] / case["value"] if case["unit"] == "ms" else case["value"] / peer["value"]
        y, longest = TOP + ROW * row, max(longest, ratio)
        colour = "#2b7bba" if ratio >= 1 else "#c9702a"
        parts.append(text(LEFT - 8, y + 12, peer["case"], 'text-anchor="end"'))
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{UNIT * ratio:.0f}" height="15" fill="{colour}"/>')
        parts.append(text(LEFT + UNIT * max(ratio, 1) + 6, y + 12, f"{ratio:.2f}x {peer['peer']}"))
    width, height = round(LEFT + UNIT * longest + 140), TOP + ROW * len(peers) + 10
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, "Speed on an H100 through CUDA, against the best peer on that GPU", 'font-size="15"'),
        text(LEFT + UNIT, TOP - 8, "peer", 'text-anchor="middle"'),
    ]
    line = f'<path d="M{LEFT + UNIT} {TOP - 4}V{height - 10}" stroke="black"/>'
    (DOCS / "speed.svg").write_text("\n".join([*head, *parts, line, "</svg>\n"]))


main()
