"""numba's compiler, changed so that each kernel is optimised and turned into machine code only once.

A kernel is a function that numba compiles, and an entry point is a kernel that Python may call. By itself numba
optimises every function and makes its machine code, and does both again in each of its callers, direct or not. Here the
kernels that only other kernels call stay as plain LLVM code, until an entry point links them and optimises the whole.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from layerplan.core.memory import gc_paused


class _Unoptimised(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only optimised once it is linked."""

    def add_ir_module(self, module: ir.Module) -> None:
        """Add the module, and tell LLVM that nothing writes to the tuples that its functions are passed by address."""
        for function in module.functions:
            for argument in function.args:
                target = getattr(argument.type, "pointee", None)
                # numba names a function's own parameters arg.NAME, unlike those that it adds for results and errors.
                if argument.name.startswith("arg.") and isinstance(target, ir.LiteralStructType):
                    argument.attributes.add("noalias")
                    argument.attributes.dereferenceable = target.get_abi_size(self.codegen.target_data)
        super().add_ir_module(module)

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Skip numba's optimisation of each function. Only its setting of the data layout is still needed."""
        module.data_layout = self.codegen._data_layout


class _KernelLibrary(_Unoptimised):
    """The code of a kernel that only other kernels call. It never becomes machine code by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryPointLibrary(_Unoptimised):
    """The code of an entry point, and of all that it calls."""

    def _optimize_final_module(self) -> None:
        # With internal linkage, LLVM may drop a linked function once it has inlined all the calls to it.
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        passes, builder = self.codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class KernelCompiler(Compiler):  # type: ignore[misc]
    """The compiler for kernels that only other kernels call."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile the function as far as LLVM code, and register that for its callers to link."""
        state = self.state
        state.library = _KernelLibrary(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # numba finds a callee by its Python-callable wrapper, which it calls `entry_point`. This kernel has no wrapper,
        # so any unique object stands in.
        key = object()
        compiled.target_context.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)


class EntryPointCompiler(Compiler):  # type: ignore[misc]
    """The compiler for kernels that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile the function and all that it calls to machine code that can be stored."""
        self.state.library = _EntryPointLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with gc_paused():
            return super().compile_extra(function)
