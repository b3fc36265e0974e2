"""A shorter way through numba's compiler, for many small functions that are all inlined into one.

Each is turned into LLVM code and left at that. The whole is linked, inlined and optimised once.
"""

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.base import BaseContext
from numba.core.compiler_machinery import CompilerPass, PassManager
from numba.core.typing import Context as TypingContext

from rl_triad.compiled.backend.zeros import absorb_factors


class Fragment(codegen.JITCodeLibrary):
    """Code that only ever runs inlined."""

    def add_ir_module(self, module: ir.Module) -> None:
        absorb_factors(module)
        super().add_ir_module(module)

    def add_llvm_module(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


class TightLoop(Fragment):
    """Code that is called, so that it is compiled once."""

    def add_ir_module(self, module: ir.Module) -> None:
        function = next((f for f in module.functions if not f.is_declaration), None)
        if function is not None and "alwaysinline" not in function.attributes:
            function.attributes.add("noinline")
            if "avx" in (features := self._codegen.magic_tuple()[2]):
                # Or once a short loop is unrolled, the one around it is vectorised, across rows.
                shunned = f'"target-features"="{features},+prefer-no-gather,+prefer-no-scatter"'
                set.add(function.attributes, shunned)
        super().add_ir_module(module)


class _Whole(codegen.JITCodeLibrary):
    """An entry point, with every fragment that it reaches."""

    add_llvm_module = Fragment.add_llvm_module

    def finalize(self) -> None:
        needed, seen = self._linking_libraries, set()
        for library in needed:
            if isinstance(library, Fragment) and library not in seen:
                seen.add(library)
                needed += library._linking_libraries
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        inlining = llvm.create_new_module_pass_manager()
        inlining.add_sroa_pass()
        inlining.add_always_inliner_pass()
        inlining.add_global_dead_code_eliminate_pass()
        inlining.run(self._final_module, builder)
        passes.run(self._final_module, builder)


class EntryCompiler(compiler.Compiler):
    def __init__(
        self,
        typing: TypingContext,
        target: BaseContext,
        library: codegen.CodeLibrary,
        *others: object,
    ) -> None:
        library = _Whole(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


class _LeanPasses(PassManager):
    """Without the checks and timing around each pass, which take a tenth of the time."""

    def _runPass(self, index: int, step: CompilerPass, state: compiler.StateDict) -> None:
        step.run_pass(state)


class LeanCompiler(compiler.CompilerBase):
    """Only the passes that our own kernels need.

    They have no closures or array expressions, and count no references, so nothing need be freed.
    """

    def define_pipelines(self) -> list[PassManager]:
        passes = _LeanPasses("lean")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]
