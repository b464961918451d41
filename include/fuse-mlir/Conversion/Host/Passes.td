//===- Passes.td - Passes that make host code --------------*- tablegen -*-===//

#ifndef FUSE_CONVERSION_HOST_PASSES_TD
#define FUSE_CONVERSION_HOST_PASSES_TD

include "mlir/Pass/PassBase.td"

def MergeKernelsPass : Pass<"fuse-merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of identical kernels";
  let description = [{
    The layers of a model repeat a few kernels. Of launched kernels, at block
    or at tile level, that differ only in name, locations and `fuse.report`, the
    first stays and takes over the others' launches, locations and reports.
  }];
}

def BufferizePass : Pass<"fuse-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn the tensors of host functions into memrefs";
  let description = [{
    Picks the entry points: functions that launch a kernel, and public
    functions on tensors that hold no foreign op. Their calls of each other are
    inlined, and tensor work that is still outside a kernel is an error.

    Upstream's One-Shot Bufferize then runs on each. An argument is never
    written, unless `{fuse.donate = N}` gives it to result `N`. That result is
    computed in the argument's memory wherever no later read prevents it.

    Each entry point is left on dense memrefs, with `memref.alloc`s that stand
    for device memory and with its old type in the attribute `fuse.signature`.
  }];
  let options = [
    Option<"standalone", "standalone", "bool", "false",
           "Take every public function, and refuse foreign ops">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::bufferization::BufferizationDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::tensor::TensorDialect"];
}

def CreateEntryPointsPass
    : Pass<"fuse-create-entry-points", "::mlir::ModuleOp"> {
  let summary = "Split host functions into shape, core and wrapper";
  let description = [{
    Each function that `fuse-bufferize` marked becomes up to three.

    - `@f.shape` computes the sizes of the results and of the workspace, and
      returns a failed `cf.assert` as a status.
    - `@f.core` launches the kernels. It allocates nothing: a buffer that is
      returned is the caller's, and the others share the workspace by live
      range.
    - `@f` keeps its signature, allocates, calls the two and waits.

    A `cf.assert` in a tile kernel becomes a store to a flag in the workspace,
    and what it guards is skipped. `EntryPoint.h` has the signatures.
  }];
  let options = [
    Option<"wrappers", "wrappers", "bool", "true",
           "Keep a function with the original signature">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
}

def AssignStreamPass : Pass<"fuse-assign-stream", "::mlir::ModuleOp"> {
  let summary = "Put the launches of core functions on the caller's stream";
  let description = [{
    Makes each synchronous `gpu.launch_func` in a core function depend on the
    function's token, which upstream's `gpu-to-llvm` turns into a stream.
  }];
}

#endif // FUSE_CONVERSION_HOST_PASSES_TD
