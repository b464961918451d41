//===- Guards.cpp - Making work harmless while it is not wanted -----------===//
//
// Only the few ops that can go wrong are touched, so that reductions and
// products keep the form by which they are recognised.
//
//===----------------------------------------------------------------------===//

#include "Guards.h"

#include "../TensorOps.h"
#include "Scalars.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

static Value createInteger(ImplicitLocOpBuilder &builder, Type type,
                           int64_t value) {
  return arith::ConstantOp::create(builder,
                                   builder.getIntegerAttr(type, value));
}

Value fuse::createTrue(ImplicitLocOpBuilder &builder) {
  return arith::ConstantOp::create(builder, builder.getBoolAttr(true));
}

Value fuse::createBoth(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return arith::SelectOp::create(builder, a, b,
                                 createZero(builder, a.getType()));
}

static bool mayStray(tensor::ExtractOp extract) {
  return !llvm::all_of(
      llvm::zip_equal(extract.getIndices(),
                      extract.getTensor().getType().getShape()),
      [](auto pair) {
        auto [index, size] = pair;
        int64_t value = getConstantIntValue(index).value_or(-1);
        return value >= 0 && value < size;
      });
}

static bool runsOnDevice(Operation *op) {
  return isInsideTensorOp(op) || llvm::any_of(op->getOperands(), isOnDevice);
}

/// Whether a kernel runs `loop`, for as long as some data says.
static bool isDeviceLoop(Operation *loop) {
  return isControlledByDevice(loop) ||
         (isInsideTensorOp(loop) &&
          !llvm::all_of(getControls(loop), [](Value control) {
            return matchPattern(control, m_Constant());
          }));
}

namespace {
class Disarmer {
public:
  Disarmer(Operation *op, Value active)
      : builder(op->getLoc(), op), active(active) {}

  void apply(Operation *op);
  /// Gives `operand` another value while the work is not active.
  void replace(OpOperand &operand, Value otherwise) {
    operand.set(
        arith::SelectOp::create(builder, active, operand.get(), otherwise));
  }

  ImplicitLocOpBuilder builder;

private:
  void skip(Operation *op);
  void moveToStart(OffsetSizeAndStrideOpInterface slice, Value whole);
  void zeroElements(OpOperand &tensor);

  Value active;
};
} // namespace

void Disarmer::skip(Operation *op) {
  Value result = op->getResult(0);
  Value zero = createZero(builder, result.getType());
  auto branch = scf::IfOp::create(builder, result.getType(), active,
                                  /*withElseRegion=*/true);
  result.replaceAllUsesWith(branch.getResult(0));
  builder.setInsertionPointToEnd(branch.thenBlock());
  op->moveBefore(scf::YieldOp::create(builder, result));
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, zero);
}

/// The host checks that a slice is no larger than the whole, so it fits there.
void Disarmer::moveToStart(OffsetSizeAndStrideOpInterface slice, Value whole) {
  Location loc = builder.getLoc();
  SmallVector<OpFoldResult> offsets = slice.getMixedOffsets();
  SmallVector<OpFoldResult> strides = slice.getMixedStrides();
  auto otherwise = [&](OpFoldResult &position, int64_t value) {
    position = Value(arith::SelectOp::create(
        builder, active,
        getValueOrCreateConstantIndexOp(builder, loc, position),
        arith::ConstantIndexOp::create(builder, value)));
  };
  for (auto [offset, size, stride, extent] :
       llvm::zip_equal(offsets, slice.getMixedSizes(), strides,
                       getTensorType(whole).getShape())) {
    std::optional<int64_t> first = getConstantIntValue(offset);
    std::optional<int64_t> count = getConstantIntValue(size);
    int64_t step = getConstantIntValue(stride).value_or(0);
    if (step <= 0)
      otherwise(stride, 1);
    bool fits = step > 0 &&
                (first == 0 ||
                 (first > 0 && count && *first + (*count - 1) * step < extent));
    if (!fits)
      otherwise(offset, 0);
  }

  Operation *op = slice;
  Operation *moved = isa<tensor::ExtractSliceOp>(op)
                         ? tensor::ExtractSliceOp::create(
                               builder, getTensorType(op->getResult(0)), whole,
                               offsets, slice.getMixedSizes(), strides)
                               .getOperation()
                         : tensor::InsertSliceOp::create(
                               builder, op->getOperand(0), whole, offsets,
                               slice.getMixedSizes(), strides);
  op->replaceAllUsesWith(moved);
  op->erase();
}

void Disarmer::zeroElements(OpOperand &tensor) {
  Value zero = createZero(builder, tensor.get().getType());
  auto select = [&](OpBuilder &inner, Location loc, ValueRange elements) {
    linalg::YieldOp::create(
        inner, loc,
        Value(arith::SelectOp::create(inner, loc, active, elements[0], zero)));
  };
  tensor.set(linalg::MapOp::create(builder, tensor.get(), tensor.get(), select)
                 ->getResult(0));
}

void Disarmer::apply(Operation *op) {
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    if (mayStray(extract))
      skip(op);
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    moveToStart(slice, slice.getSource());
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    moveToStart(insert, insert.getDest());
  } else if (auto scatter = dyn_cast<tensor::ScatterOp>(op)) {
    // All then write the same value to the same place.
    zeroElements(scatter.getIndicesMutable());
    zeroElements(scatter.getSourceMutable());
  } else if (mayFailToDivide(op) && runsOnDevice(op)) {
    skip(op);
  } else if (auto loop = dyn_cast<scf::ForOp>(op); loop && isDeviceLoop(op)) {
    replace(loop.getUpperBoundMutable(), loop.getLowerBound());
    replace(loop.getStepMutable(),
            createInteger(builder, loop.getStep().getType(), 1));
  } else if (auto test = dyn_cast<scf::ConditionOp>(op);
             test && isDeviceLoop(op->getParentOp())) {
    replace(test.getConditionMutable(),
            createZero(builder, builder.getI1Type()));
  }
}

void fuse::guardDeviceWork(Operation *op, Value active) {
  op->walk([&](Operation *nested) { Disarmer(nested, active).apply(nested); });
}

/// The host does not know whether it is active, so it divides by 1 wherever it
/// would trap.
static void avoidTrap(Operation *division) {
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  Value dividend = division->getOperand(0), divisor = division->getOperand(1);
  Type type = divisor.getType();
  auto equals = [&](Value value, int64_t constant) -> Value {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, value,
                                 createInteger(builder, type, constant));
  };
  Value traps = equals(divisor, 0);
  if (!isa<arith::CeilDivUIOp, arith::DivUIOp, arith::RemUIOp>(division)) {
    int64_t least = llvm::minIntN(ConstantIntRanges::getStorageBitwidth(type));
    traps = arith::OrIOp::create(builder, traps,
                                 arith::AndIOp::create(builder,
                                                       equals(dividend, least),
                                                       equals(divisor, -1)));
  }
  division->setOperand(
      1, arith::SelectOp::create(builder, traps,
                                 createInteger(builder, type, 1), divisor));
}

/// Spells out in `arith`, where it can be guarded, a division by a symbol.
static void exposeDivisions(affine::AffineApplyOp apply) {
  bool mayTrap = false;
  apply.getMap().walkExprs([&](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    mayTrap |= binary && binary.getKind() != AffineExprKind::Add &&
               binary.getKind() != AffineExprKind::Mul &&
               !isa<AffineConstantExpr>(binary.getRHS());
  });
  if (!mayTrap || runsOnDevice(apply))
    return;
  OpBuilder builder(apply);
  if (auto results = affine::expandAffineMap(
          builder, apply.getLoc(), apply.getMap(), apply.getOperands())) {
    apply->replaceAllUsesWith(*results);
    apply.erase();
  }
}

void fuse::guardBranch(Block &block, Value active) {
  block.walk(exposeDivisions);
  block.walk([&](Operation *op) {
    Disarmer disarmer(op, active);
    if (auto assertion = dyn_cast<cf::AssertOp>(op))
      disarmer.replace(assertion.getArgMutable(), createTrue(disarmer.builder));
    else if (mayFailToDivide(op) && !runsOnDevice(op))
      avoidTrap(op);
    else
      disarmer.apply(op);
  });
}

Operation *fuse::findUnguardable(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    if (isa<cf::AssertOp>(op) || isPure(op) ||
        isa_and_present<arith::ArithDialect, scf::SCFDialect>(
            op->getDialect()) ||
        isTensorWork(op) || isa<tensor::DimOp>(op))
      return WalkResult::advance();
    found = op;
    return WalkResult::interrupt();
  });
  return found;
}
