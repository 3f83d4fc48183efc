"""Explicit SIMD vectors for Numba kernels, emitted as LLVM code."""
