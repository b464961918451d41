//===- Passes.td - From linalg to the block level ----------*- tablegen -*-===//

#ifndef FUSE_FUSION_PASSES_TD
#define FUSE_FUSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def FormKernelsPass : Pass<"fuse-form-kernels", "::mlir::ModuleOp"> {
  let summary = "Group linalg and tensor ops into kernels";
  let description = [{
    Moves all work on ranked tensors into `fuse.kernel`s, and leaves launches,
    size arithmetic and control flow. Views become index maps. Two groups of
    ops share a kernel if the cost model finds that cheaper than two launches.
    Ops of other dialects stay where they are, and see whole tensors.
  }];
  let dependentDialects = ["::mlir::affine::AffineDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::fuse::FuseDialect",
                           "::mlir::linalg::LinalgDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect",
                           "::mlir::ub::UBDialect"];
}

def InferRefLayoutPass : Pass<"fuse-infer-ref-layout", "::mlir::ModuleOp"> {
  let summary = "Choose orders, hints, vector widths and index widths";
  let description = [{
    Fills in what a `fuse.block` leaves out: the ref layout that leaves the
    fewest bytes accessed against the grain, the hints of the arguments that
    share it, and the widest vector that an access can move. A kernel gets its
    `index_bits` if its static sizes settle them; otherwise each launch chooses.

    If dynamic strides hide the order of an elementwise kernel, its launches
    also test for a transposed matrix or for channels last, and then run a copy
    of the kernel that is typed for it.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::scf::SCFDialect"];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Give the reason for each choice as a remark">
  ];
}

#endif // FUSE_FUSION_PASSES_TD
