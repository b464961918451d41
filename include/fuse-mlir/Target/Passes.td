//===- Passes.td - Passes that make device code ------------*- tablegen -*-===//

#ifndef FUSE_TARGET_PASSES_TD
#define FUSE_TARGET_PASSES_TD

include "mlir/Pass/PassBase.td"

def EmitBinariesPass : Pass<"fuse-emit-binaries", "::mlir::ModuleOp"> {
  let summary = "Compile GPU modules to PTX and cubin";
  let description = [{
    Takes each `gpu.module` that holds only LLVM and NVVM ops and has no target
    of its own, and replaces it by a `gpu.binary` whose one object is a
    `FuseModule`: cubin and PTX together. The object's kernel table gives the
    `source_name`, `registers`, `spill_bytes` and `stack_bytes` of each kernel.

    Starting ptxas costs more than assembling a small kernel, so neighbouring
    small modules share a binary. Binaries are compiled in parallel, and which
    modules share one does not depend on the number of threads.

    Kernels whose names PTX does not allow are renamed, and launches follow.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">,
    Option<"cudaHome", "cuda-home", "std::string", [{""}],
           "The CUDA Toolkit that has ptxas and libdevice">,
    Option<"saveTemps", "save-temps", "std::string", [{""}],
           "A directory in which to keep the .ptx and .cubin files">
  ];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

#endif // FUSE_TARGET_PASSES_TD
