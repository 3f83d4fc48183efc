"""The kinds of processor that the scan has a tile for, and the one that this process runs on."""

from typing import NamedTuple

from nearkin._util.numba_internals import features


class Target(NamedTuple):
    """A kind of processor: the features it needs, its tile, and its 8-bit arithmetic.

    A tile is `registers` vectors of `lanes` points for each query. 8-bit codes run from -`levels`
    to `levels`; no levels means no 8-bit tile. `byte_ns` is what a word of them costs for one query
    and one point, and `float_ns` the same for a float32.
    """

    name: str
    needs: frozenset[str]
    lanes: int
    registers: int
    float_ns: float
    byte_ns: float = 0.0
    levels: int = 0

    @property
    def is_x86(self) -> bool:
        """Whether it has x86's products: of unsigned by signed bytes, and of 16-bit integers."""
        return self.name.startswith("avx")

    @property
    def has_short_sums(self) -> bool:
        """Whether products of bytes are added in 16 bits, for want of a dot product."""
        return self.is_x86 and not self.name.endswith("vnni")


# Without VNNI, two products are added with saturation: 2 × 180 × 90 is the most that fits 16 bits.
# The costs were timed for avx512-vnni on an Ice Lake and for avx2 on a Zen 3. The others are scaled
# from those by the instructions that a word takes.
TARGETS = (
    Target("avx512-vnni", frozenset({"avx512bw", "avx512vnni"}), 16, 4, 0.018, 0.018, 127),
    Target("avx512", frozenset({"avx512bw"}), 16, 4, 0.018, 0.027, 90),
    Target("avx-vnni", frozenset({"avx2", "avxvnni"}), 8, 2, 0.025, 0.025, 127),
    Target("avx2", frozenset({"avx2"}), 8, 2, 0.025, 0.028, 90),
    Target("arm-dotprod", frozenset({"dotprod"}), 4, 4, 0.04, 0.04, 127),
    Target("portable", frozenset(), 4, 2, 0.07),
)
TARGET = next(target for target in TARGETS if target.needs <= features())
