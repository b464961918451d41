//===- Passes.td - From the block level to the tile level --*- tablegen -*-===//

#ifndef FUSE_SCHEDULE_PASSES_TD
#define FUSE_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def SchedulePass : Pass<"fuse-schedule", "::mlir::ModuleOp"> {
  let summary = "Tile each kernel for one thread block";
  let description = [{
    Replaces each `fuse.kernel` by one or more `fuse.tile_kernel`s, whose tiles
    have no layouts yet. A cost model picks the schedule and the vector width.

    A kernel with dynamic sizes gets several variants: for aligned sizes and for
    any, for rows of several lengths, and for 32- and 64-bit indices. Each
    launch becomes host code that checks the kernel's shapes and picks one.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">,
    Option<"allowTf32", "allow-tf32", "bool", "false",
           "Let products of f32 round their factors to tf32">,
    Option<"fastMath", "fast-math", "bool", "false",
           "Let attention contract its scale with its exponential">,
    Option<"remarks", "remarks", "bool", "false",
           "Say why a product takes a slower path">,
    ListOption<"matmulTile", "matmul-tile", "int64_t",
               "The rows, columns and depth of every matmul's tile">
  ];
  let dependentDialects = ["::mlir::affine::AffineDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::gpu::GPUDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
}

#endif // FUSE_SCHEDULE_PASSES_TD
