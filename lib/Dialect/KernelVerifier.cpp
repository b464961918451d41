//===- KernelVerifier.cpp - What a kernel may hold ------------------------===//

#include "KernelVerifier.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

LogicalResult KernelVerifier::verifyScalarOp(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) &&
      !isa<affine::AffineApplyOp, cf::AssertOp, scf::IfOp, scf::ForOp,
           scf::WhileOp, scf::ConditionOp, scf::YieldOp>(op))
    return op->emitOpError("cannot be part of a kernel; use arith, math, "
                           "affine.apply, scf.if, scf.for, scf.while and "
                           "cf.assert on scalars");
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return op->emitOpError("cannot be part of a kernel; convert the value, and "
                           "then apply the scale");
  for (Type type : op->getResultTypes())
    if (!isStorableType(type))
      return op->emitOpError("gives a value of type ")
             << type
             << ", which a kernel cannot compute with; use f64, f32, f16, "
                "bf16, index, or an integer of 1, 8, 16, 32 or 64 bits";
  return success();
}

LogicalResult KernelVerifier::verify(BindShapeOp bind) {
  FailureOr<ArgType> type = args.lookup(bind, bind.getBuffer());
  if (failed(type))
    return failure();
  if (llvm::equal(type->shape, bind.getStaticSizes(), mayEqual))
    return success();
  InFlightDiagnostic error = bind.emitOpError("gives the shape ")
                             << describeShape(bind.getStaticSizes())
                             << " to a buffer of shape "
                             << describeShape(type->shape);
  error.attachNote() << "repeat the buffer's static sizes, or drop this op";
  return error;
}

LogicalResult KernelVerifier::verifyStep(Operation *step) {
  return TypeSwitch<Operation *, LogicalResult>(step)
      .Case<BindShapeOp, BlockOp, ReduceOp, MatmulOp>(
          [&](auto op) { return verify(op); })
      .Case<affine::AffineApplyOp, arith::ConstantOp>(verifyScalarOp)
      .Default([](Operation *op) -> LogicalResult {
        return op->emitOpError("is not a step of a kernel; put it inside a "
                               "'fuse.block'");
      });
}

StepShapes mlir::fuse::inferStepShapes(KernelOp kernel) {
  KernelVerifier verifier(kernel);
  for (Operation &step : *kernel.getBody())
    (void)verifier.verifyStep(&step);
  return std::move(verifier.shapes);
}

LogicalResult KernelOp::verifyRegions() {
  int64_t steps = llvm::count_if(*getBody(), llvm::IsaPred<BlockOp, ReduceOp>);
  if (steps > maxSteps)
    return emitOpError("has ") << steps << " steps, past the limit of "
                               << maxSteps << "; split it into several kernels";
  KernelVerifier verifier(*this);
  for (Operation &step : *getBody())
    if (failed(verifier.verifyStep(&step)))
      return failure();
  return success();
}
