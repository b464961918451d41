//===- Passes.td - From tiles to what one thread does ------*- tablegen -*-===//

#ifndef FUSE_CONVERSION_FUSETOGPU_PASSES_TD
#define FUSE_CONVERSION_FUSETOGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertFuseToGPUPass : Pass<"convert-fuse-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower tile kernels to per-thread code, and their launches";
  let description = [{
    Expects tiles with layouts that agree, no reduction or cast that crosses
    warps, placed buffers, barriers, and launches on memrefs.

    A tile becomes one scalar for each of a thread's slots. Each kernel becomes
    a `gpu.module` with one `llvm.func` that requires its block size. For each
    buffer the function takes a pointer and those dynamic offsets, sizes and
    strides that it uses, and last a tensor map for each box that TMA copies.
    Each launch becomes a `gpu.launch_func`, which is skipped if the grid is
    empty.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertToNVVMPass
    : Pass<"fuse-convert-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower per-thread code to the LLVM and NVVM dialects";
  let description = [{
    Applies upstream's conversions in one sweep, with libdevice calls for math.
    Unlike upstream's passes it folds nothing, since some folds change how
    values round. Leaves alone a module that has a target of its own.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

#endif // FUSE_CONVERSION_FUSETOGPU_PASSES_TD
