"""Every processor's tile: compiled here, and run too if this processor has its instructions."""

import ctypes
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding, ir
from search.other_processor import plain_call

from nearkin._util import numba_internals
from nearkin._util.numba_internals import features
from nearkin.search.engines.scan import tiles
from nearkin.search.engines.scan.targets import TARGET, TARGETS
from nearkin.search.engines.scan.tiles import (
    DOT_F32,
    DOT_I8,
    DOT_I16,
    EIGHT_BIT,
    KINDS,
    MIN_I8,
    MIN_I16,
    SIXTEEN_BIT,
    STRIP,
    emit_strip,
)

BY_NAME = {target.name: target for target in TARGETS}
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"
AVX512 = AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
FEATURES = {
    "avx512-vnni": AVX512 + ",+avx512vnni",
    "avx512": AVX512,
    "avx-vnni": AVX2 + ",+avxvnni",
    "avx2": AVX2,
    "arm-dotprod": "+neon",
    "portable": "",
}


def assembly(name, triple, kind):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(triple).create_target_machine(features=FEATURES[name])
    except RuntimeError:
        pytest.skip(f"this LLVM cannot compile for {triple}")
    module = binding.parse_assembly(str(emit_strip(ir.Module(), BY_NAME[name], kind).module))
    module.triple = triple
    module.verify()
    return machine.emit_assembly(module)


@pytest.mark.parametrize(
    ("name", "triple", "kind", "instruction", "register"),
    [
        ("avx512-vnni", X86, DOT_I8, "vpdpbusd", "zmm"),
        ("avx512", X86, DOT_I8, "vpmaddubsw", "zmm"),
        ("avx-vnni", X86, DOT_I8, "vpdpbusd", "ymm"),
        ("avx2", X86, DOT_I8, "vpmaddubsw", "ymm"),
        ("avx2", X86, DOT_I8, "vpaddw", "ymm"),
        ("avx2", X86, DOT_I16, "vpmaddwd", "ymm"),
        ("avx512", X86, DOT_I16, "vpmaddwd", "zmm"),
        ("avx2", X86, MIN_I16, "vpminsw", "ymm"),
        ("avx2", X86, DOT_F32, "vfmadd", "ymm"),
        ("arm-dotprod", ARM, DOT_I8, "sdot", ".16b"),
        ("arm-dotprod", ARM, MIN_I8, "smin", ".16b"),
        ("avx-vnni", X86, MIN_I8, "vpminub", "ymm"),
        ("arm-dotprod", ARM, DOT_F32, "fmla", ".4s"),
        ("portable", X86, DOT_F32, "mulps", "xmm"),
    ],
)
def test_a_tile_compiles_to_its_instruction(name, triple, kind, instruction, register):
    lines = assembly(name, triple, kind).splitlines()
    found = [line for line in lines if instruction in line and register in line]
    assert len(found) >= 6 * BY_NAME[name].registers


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_sums_of_16_bits_stay_in_registers(name):
    blocks = re.split(r"^\.LBB", assembly(name, X86, DOT_I8), flags=re.MULTILINE)
    loops = [re.split(r"\tj", block)[0] for block in blocks if "vpmaddubsw" in block]
    assert len(loops) == 2
    assert not any("%rsp" in loop or "vpmaddwd" in loop for loop in loops)


@pytest.mark.parametrize("kind", [DOT_I8, MIN_I8])
@pytest.mark.parametrize("target", [t for t in TARGETS if t.levels], ids=lambda t: t.name)
def test_every_8_bit_tile_adds_up_the_right_codes(target, kind, monkeypatch):
    monkeypatch.setattr(tiles, "call", plain_call)
    monkeypatch.setattr(tiles, "require_features", lambda *_: None)
    function = emit_strip(ir.Module(), target, kind)
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    code = binding.create_mcjit_compiler(binding.parse_assembly(str(function.module)), machine)
    code.finalize_object()
    form = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6, *[ctypes.c_int64] * 4)

    rng, blocks = np.random.default_rng(0), 1 + 2 * target.has_short_sums
    X, Q = (rng.integers(-50, 51, (rows, blocks, 5, 2, 2)) for rows in (128, 6))
    offset = target.levels * target.is_x86
    if kind == MIN_I8:
        X, Q, offset = X + offset, Q + offset, 0
    halves = -offset * Q.sum(axis=(2, 4))
    starts = (
        halves.astype(np.int16) if target.has_short_sums else halves.sum(axis=2).astype(np.int32)
    )
    points, queries = (
        v.astype(np.uint8).reshape(len(v), -1).view(np.int32) for v in (X + offset, Q)
    )
    arrays = [
        points.reshape(8, 16, -1).transpose(0, 2, 1).copy(),
        np.ones((2, 3, 64), np.float32),
        np.hstack([queries, starts.reshape(6, -1).view(np.int32)]).T.copy(),
        np.ones((6, 3), np.float32),
        np.zeros((6, STRIP), np.float32),
    ]
    run = form(code.get_function_address(function.name))
    run(*(a.ctypes.data for a in arrays), None, 2, blocks * 5, blocks, 5)
    terms = Q[:, None] * X if kind == DOT_I8 else np.minimum(Q[:, None], X)
    np.testing.assert_array_equal(arrays[-1][:, :128], 1 + terms.sum(axis=(2, 3, 4, 5)))


@pytest.mark.parametrize("triple", [ARM, "arm64-apple-darwin23.0.0"])
@pytest.mark.parametrize("found", [["ASIMDHP", "ASIMDDP"], ["ASIMDHP"]])
def test_arms_dot_product_is_found_though_llvm_does_not_list_it(triple, found, monkeypatch):
    codegen = numba_internals.registry.cpu_target.target_context.codegen()
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (triple, "generic", "+neon,+crc"))
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": found}})
    assert ("dotprod" in features.__wrapped__()) == ("ASIMDDP" in found)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in (*EIGHT_BIT, *SIXTEEN_BIT)])
def test_every_float_tile_compiles_for_any_arm_processor(kind):
    assert ".4s" in assembly("portable", ARM, kind)


@pytest.mark.parametrize("name", [name for name in FEATURES if name != TARGET.name])
def test_each_other_tile_that_this_processor_can_run_is_exact(name):
    if not BY_NAME[name].needs <= features():
        pytest.skip(f"this processor cannot run {name}")
    cpu = "x86-64" if platform.machine().lower() in ("x86_64", "amd64") else "generic"
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": FEATURES[name]}
    command = [sys.executable, "-m", "search.other_processor", name]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, check=True)


@pytest.mark.parametrize("name", ["avx512-vnni", "arm-dotprod"])
def test_a_scan_is_exact_with_another_processors_dot_product_emulated(name, tmp_path):
    if BY_NAME[name].needs <= features():
        pytest.skip(f"this processor runs {name} itself")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "search.other_processor", name, "emulated"]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, check=True)
