//===- Passes.td - Scalar arithmetic for NVIDIA GPUs -------*- tablegen -*-===//

#ifndef FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_TD
#define FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerArithmeticPass
    : Pass<"fuse-lower-arithmetic", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Make `arith` and `math` ops right, and fast, for a chip";
  let description = [{
    Expects per-thread code, on scalars and vectors. Leaves only those `arith`
    and `math` ops that upstream's conversions to LLVM, and then LLVM's NVPTX
    back end, get right. The others become formulas, approximate instructions or
    calls to libdevice. No form uses local memory. A module that has a target of
    its own is left alone.

    Each op still rounds once, to its own type, and nothing is folded. A math
    function whose result is at once rounded to 16 bits takes a cheaper form
    that is as good after that rounding. `docs/numerics.md` has the bounds.

    `fast-math` treats every op as if it had the flags `contract`, `arcp` and
    `afn`. It does not set them, so LLVM takes no further liberties.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">,
    Option<"fastMath", "fast-math", "bool", "false",
           "Allow contraction, reciprocals and the approximate units">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

#endif // FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_TD
