"""Where benchmarks keep what is slow to compute: NEARKIN_CACHE, or a folder that git ignores."""

import os
from pathlib import Path

CACHE: Path = Path(os.environ.get("NEARKIN_CACHE") or Path(__file__).parents[1] / ".bench_cache")
