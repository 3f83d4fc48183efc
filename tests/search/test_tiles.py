"""Every processor's tile: compiled here, and run too if this processor has its instructions."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding, ir

from nearkin._util.numba_internals import features
from nearkin.search.engines.scan.tiles import (
    DOT_F32,
    DOT_I8,
    EIGHT_BIT,
    F32,
    KINDS,
    MIN_I8,
    TARGET,
    TARGETS,
    Strip,
    emit_strip,
)
from nearkin.search.simd.vector import I32, I64

BY_NAME = {target.name: target for target in TARGETS}
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"
AVX512 = AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
FEATURES = {
    "avx512-vnni": AVX512 + ",+avx512vnni",
    "avx512": AVX512,
    "avx-vnni": AVX2 + ",+avxvnni",
    "avx2": AVX2,
    "arm-dotprod": "+neon,+dotprod",
    "portable": "",
}


def assembly(name, triple, kind):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(triple).create_target_machine(features=FEATURES[name])
    except RuntimeError:
        pytest.skip(f"this LLVM cannot compile for {triple}")
    words, floats = I32.as_pointer(), F32.as_pointer()
    kinds = words, floats, I64, I64, words, floats, floats, I64.as_pointer()
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), "strip")
    builder = ir.IRBuilder(function.append_basic_block())
    emit_strip(builder, BY_NAME[name], kind, Strip(*function.args))
    builder.ret_void()
    module = binding.parse_assembly(str(function.module))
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


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in EIGHT_BIT])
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
