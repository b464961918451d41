//===- LowerArithmetic.cpp - The pass fuse-lower-arithmetic ---------------===//

#include "Patterns.h"

#include "fuse-mlir/Conversion/Arithmetic/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_LOWERARITHMETICPASS
#include "fuse-mlir/Conversion/Arithmetic/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;
using namespace mlir::fuse::arithmetic;

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
      op->getDialect());
}

/// Whether the op passes values on without looking at them.
static bool onlyMovesBits(Operation *op) {
  return isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op);
}

static LogicalResult checkType(Operation *op, Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (isa<TensorType>(type) || (vector && vector.isScalable()))
    return op->emitOpError("on ")
           << type
           << " is not per-thread code, which needs scalars or vectors "
              "of a fixed size";
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element) && !onlyMovesBits(op) &&
      !isa<Float64Type, Float32Type, Float16Type, BFloat16Type>(element))
    return op->emitOpError("on ")
           << element << " is not supported; use f64, f32, f16 or bf16";
  if (element.isInteger() && element.getIntOrFloatBitWidth() > 64 &&
      isa<arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp,
          math::FPowIOp>(op))
    return op->emitOpError("on ")
           << element << " is not supported; use at most 64 bits";
  return success();
}

static LogicalResult checkSupported(Operation *op) {
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return op->emitOpError("is not supported; convert, then apply the scale");
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (failed(checkType(op, type)))
        return failure();
  return success();
}

/// Whether the patterns, which take scalars, have to see this op's elements.
/// The rest stay vectors, for the sake of the packed 16-bit instructions.
static bool needsUnrolling(Operation *op) {
  auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
  if (!vector || onlyMovesBits(op))
    return false;
  if (vector.getRank() != 1)
    return true;
  if (auto truncation = dyn_cast<arith::TruncFOp>(op))
    return truncation.getRoundingmode().has_value();
  if (isa<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::FmaOp>(op);
  return isa<arith::DivFOp, arith::RemFOp, arith::SIToFPOp, arith::UIToFPOp,
             arith::FPToSIOp, arith::FPToUIOp>(op);
}

static void unroll(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto shape = cast<VectorType>(op->getResult(0).getType());
  SmallVector<int64_t> strides = computeStrides(shape.getShape());
  SmallVector<Type> scalarTypes;
  SmallVector<Value> results;
  for (Type type : op->getResultTypes()) {
    scalarTypes.push_back(getElementTypeOrSelf(type));
    results.push_back(arith::ConstantOp::create(b, b.getZeroAttr(type)));
  }

  for (int64_t index = 0; index < shape.getNumElements(); ++index) {
    SmallVector<int64_t> position = delinearize(index, strides);
    SmallVector<Value> operands;
    // Folding keeps a constant exponent or divisor visible.
    for (Value operand : op->getOperands())
      operands.push_back(b.createOrFold<vector::ExtractOp>(operand, position));
    Operation *scalar =
        b.OpBuilder::create(op->getLoc(), op->getName().getIdentifier(),
                            operands, scalarTypes, op->getAttrs());
    for (auto [result, element] : llvm::zip(results, scalar->getResults()))
      result = vector::InsertOp::create(b, element, result, position);
  }
  op->replaceAllUsesWith(results);
  op->erase();
}

namespace {
struct LowerArithmeticPass
    : fuse::impl::LowerArithmeticPassBase<LowerArithmeticPass> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation().getTargets())
      return;
    const Chip *target = lookupChipOrError(chip, getOperation().getLoc());
    if (!target || failed(prepare()) || failed(lower({*target, fastMath})))
      signalPassFailure();
  }

  /// Refuses what no chip can do, and unrolls vectors.
  LogicalResult prepare() {
    WalkResult walk = getOperation().walk([](Operation *op) {
      if (!isArithmetic(op))
        return WalkResult::advance();
      if (failed(checkSupported(op)))
        return WalkResult::interrupt();
      if (needsUnrolling(op))
        unroll(op);
      return WalkResult::advance();
    });
    return failure(walk.wasInterrupted());
  }

  LogicalResult lower(const Policy &policy) {
    RewritePatternSet algebra(&getContext());
    populatePowerPatterns(algebra, policy);
    populateFastAlgebraPatterns(algebra, policy);
    RewritePatternSet merging(&getContext());
    populateContractionPatterns(merging, policy);
    populatePackingPatterns(merging, policy);
    RewritePatternSet instructions(&getContext());
    populateFunctionPatterns(instructions, policy);
    populateInstructionPatterns(instructions, policy);
    populateConversionPatterns(instructions, policy);
    arith::populateCeilFloorDivExpandOpsPatterns(instructions);

    // Upstream's folds are not all safe for values. Users come before their
    // operands, because a pattern looks at how those are defined.
    GreedyRewriteConfig config;
    config.enableFolding(false).enableConstantCSE(false);
    config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
    for (RewritePatternSet *stage : {&algebra, &merging, &instructions})
      if (failed(
              applyPatternsGreedily(getOperation(), std::move(*stage), config)))
        return getOperation().emitError("lowering arithmetic did not converge");
    return success();
  }
};
} // namespace
