"""Recognising a first convolution that is fed plain camera bytes."""

from __future__ import annotations

from typing import NamedTuple

from quantize.graph import Graph


class Pixels(NamedTuple):
    """`tensor` equals (byte − zero_point) · scale, with its axes in the order `permutation`."""

    tensor: str
    scale: float
    zero_point: int
    permutation: list[int]


def find_pixels(graph: Graph) -> Pixels | None:
    """Such a tensor is on an 8-bit grid already, and needs no rounding."""
    name, scale, offset, permutation = graph.input, 1.0, 0.0, [0, 1, 2, 3]
    while len(graph.readers[name]) == 1:
        [node] = graph.readers[name]
        operand = graph.constants.get(node.input[-1])
        if node.op_type == "Conv":
            is_byte = offset.is_integer() and 0 <= offset <= 255 and scale > 0
            return Pixels(name, scale, int(offset), permutation) if is_byte else None
        if node.op_type == "Transpose":
            permutation = [permutation[axis] for axis in node.attribute[0].ints]
        elif node.op_type in ("Sub", "Div", "Mul") and operand is not None and operand.size == 1:
            if node.op_type == "Sub":
                offset += operand.item() / scale
            else:
                scale *= operand.item() if node.op_type == "Mul" else 1 / operand.item()
        elif node.op_type != "Cast":
            return None
        name = node.output[0]
    return None
