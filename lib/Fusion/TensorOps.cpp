//===- TensorOps.cpp - The ops that can go into a kernel ------------------===//

#include "TensorOps.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

bool fuse::fitsDevice(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? !tensor.getEncoding() && tensor.getRank() <= maxRank &&
                      isStorableType(tensor.getElementType())
                : isStorableType(type);
}

bool fuse::isOnTensors(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>);
}

bool fuse::isInsideTensorOp(Operation *op) {
  while ((op = op->getParentOp()))
    if (isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(op))
      return true;
  return false;
}

bool fuse::isTensorWork(Operation *op) {
  return isa<linalg::LinalgOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ConcatOp, tensor::ExpandShapeOp, tensor::ExtractOp,
             tensor::ExtractSliceOp, tensor::FromElementsOp,
             tensor::InsertSliceOp, tensor::PadOp, tensor::ReshapeOp,
             tensor::ScatterOp, tensor::SplatOp>(op) &&
         op->getNumResults() != 0 &&
         llvm::all_of(op->getOperandTypes(), fitsDevice) &&
         llvm::all_of(op->getResultTypes(), fitsDevice);
}

bool fuse::isReshape(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      op);
}

bool fuse::isFree(Operation *op) {
  if (isa<tensor::ConcatOp, tensor::InsertSliceOp, tensor::ScatterOp>(op))
    return false;
  auto nest = dyn_cast<linalg::LinalgOp>(op);
  if (!nest || isa<linalg::FillOp>(op))
    return true;
  // The choice of a coordinate is that of a dynamic broadcast.
  auto picks = [](Operation &nested) {
    auto isCoordinate = [](Value index) {
      return !index.getDefiningOp<tensor::ExtractOp>() &&
             !isa<BlockArgument>(index) && index.getType().isIndex();
    };
    if (auto read = dyn_cast<tensor::ExtractOp>(nested))
      return llvm::all_of(read.getIndices(), isCoordinate);
    if (isa<arith::CmpIOp, arith::SelectOp>(nested))
      return llvm::all_of(nested.getOperands().take_back(2), isCoordinate);
    return isa<linalg::IndexOp, arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(
        nested);
  };
  return llvm::all_of(nest.getBlock()->without_terminator(), picks);
}

bool fuse::isCostly(Operation *op) {
  return op
      ->walk([](Operation *nested) {
        bool isFunction =
            isa_and_present<math::MathDialect>(nested->getDialect()) &&
            !isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FmaOp,
                 math::CeilOp, math::FloorOp, math::RoundEvenOp, math::TruncOp,
                 math::IsFiniteOp, math::IsInfOp, math::IsNaNOp>(nested);
        bool costs = isFunction || isa<cf::AssertOp>(nested);
        return costs ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

bool fuse::isScalarOp(Operation *op) {
  auto isScalar = [](Type type) { return isStorableType(type); };
  return (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          isa<affine::AffineApplyOp, scf::IfOp, scf::ForOp, scf::WhileOp,
              scf::ConditionOp, scf::YieldOp>(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

static bool readsTensor(Operation *op) {
  auto dim = dyn_cast<tensor::DimOp>(op);
  return dim ? dim.getConstantIndex() && fitsDevice(dim.getSource().getType())
             : isa<tensor::ExtractOp>(op) && isTensorWork(op);
}

bool fuse::isScalarWork(Operation *op) {
  return op->getNumResults() != 0 && isScalarOp(op) &&
         !op->walk([](Operation *nested) {
              return WalkResult(
                  success(isScalarOp(nested) || readsTensor(nested)));
            }).wasInterrupted();
}

LogicalResult fuse::verifyBody(Operation *op) {
  WalkResult result = op->walk([&](Operation *nested) -> WalkResult {
    if (nested == op || isScalarOp(nested) || readsTensor(nested) ||
        isa<cf::AssertOp, linalg::IndexOp, linalg::YieldOp, tensor::YieldOp>(
            nested))
      return success();
    InFlightDiagnostic error = emitError(nested->getLoc())
                               << "cannot compile '" << nested->getName()
                               << "' inside '" << op->getName() << "'";
    error.attachNote()
        << "a kernel can hold arith, math, affine.apply, scf.if, scf.for, "
           "scf.while, cf.assert and tensor.extract, on scalars of f64, f32, "
           "f16, bf16, index, i64, i32, i16, i8 and i1";
    return error;
  });
  return failure(result.wasInterrupted());
}

RankedTensorType fuse::getTensorType(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type : RankedTensorType::get({}, value.getType());
}

TypedAttr fuse::getSplat(Value value) {
  Type element = getTensorType(value).getElementType();
  while (Operation *op = value.getDefiningOp()) {
    if (!isReshape(op) && !isa<linalg::FillOp, tensor::SplatOp>(op))
      break;
    value = op->getOperand(0);
  }
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  auto typed = dyn_cast<TypedAttr>(constant);
  return isa<FloatAttr, IntegerAttr>(constant) && typed.getType() == element
             ? typed
             : TypedAttr();
}

Value fuse::getUpdated(Operation *update) {
  auto scatter = dyn_cast<tensor::ScatterOp>(update);
  return scatter ? scatter.getDest()
                 : cast<tensor::InsertSliceOp>(update).getDest();
}

SmallVector<std::optional<int64_t>>
fuse::getSliceDims(Value whole, Value slices, Value indices,
                   ArrayRef<int64_t> indexedDims) {
  int64_t rank = getTensorType(whole).getRank();
  int64_t next = getTensorType(indices).getRank() - 1;
  bool keepsUnitDims = getTensorType(slices).getRank() == next + rank;
  SmallVector<std::optional<int64_t>> dims;
  for (int64_t dim : llvm::seq(rank)) {
    bool isIndexed = llvm::is_contained(indexedDims, dim);
    dims.push_back(isIndexed ? std::nullopt : std::optional(next));
    next += !isIndexed || keepsUnitDims;
  }
  return dims;
}

bool fuse::isDefinedOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

SetVector<Value> fuse::getUsedValues(Operation *op) {
  SetVector<Value> used;
  op->walk([&](Operation *nested) {
    if (isa<tensor::DimOp>(nested))
      return;
    for (Value operand : nested->getOperands())
      if (isDefinedOutside(operand, op))
        used.insert(operand);
  });
  return used;
}

Slice::Slice(Block &body, ValueRange roots) {
  SetVector<Value> needed(roots.begin(), roots.end());
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (isMemoryEffectFree(&op) &&
        llvm::none_of(op.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    ops.push_back(&op);
    needed.insert_range(getUsedValues(&op));
  }
  std::ranges::reverse(ops);
  for (Value value : needed)
    if (isa<BlockArgument>(value) || value.getParentBlock() != &body)
      inputs.insert(value);
}
