//===- Integers.cpp - Integers that memory cannot hold --------------------===//
//
// An i4 lives in the low bits of an i8, and the bits above it mean nothing. So
// sums and products stay as they are, and still reduce in parallel. Only an op
// whose result would feel those bits has them set first.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fuse;

/// The type that holds `type`, which for most is `type` itself.
static Type getHolder(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(getHolder(tensor.getElementType()));
  auto integer = dyn_cast<IntegerType>(type);
  if (!integer || isStorableType(type) || integer.getWidth() <= 1 ||
      integer.getWidth() > 64)
    return type;
  return IntegerType::get(type.getContext(),
                          llvm::bit_ceil(std::max(integer.getWidth(), 8U)));
}

static bool needsHolder(Type type) { return getHolder(type) != type; }

static unsigned getWidth(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

/// Whether a holder has the very bytes of `type`, as an i8 has those of a ui8.
static bool keepsBytes(Type type) {
  return !needsHolder(type) || getWidth(type) == getWidth(getHolder(type));
}

/// Whether `op` says only whether its integers have a sign.
static bool changesOnlySign(Operation *op) {
  if (!isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) ||
      op->getNumOperands() != 1 || op->getNumResults() != 1)
    return false;
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  return getHolder(from) == getHolder(to) && getWidth(from) == getWidth(to);
}

namespace {
/// What an op needs in the spare bits of its operands.
enum class Spare { Anything, Signs, Zeros };
} // namespace

/// Nothing if `op` cannot work on holders.
static std::optional<Spare> getSpareBits(Operation *op) {
  if (isa<arith::CeilDivSIOp, arith::CmpIOp, arith::DivSIOp, arith::ExtSIOp,
          arith::FloorDivSIOp, arith::IndexCastOp, arith::MaxSIOp,
          arith::MaxUIOp, arith::MinSIOp, arith::MinUIOp, arith::RemSIOp,
          arith::ShRSIOp, arith::SIToFPOp, math::AbsIOp>(op))
    return Spare::Signs;
  if (isa<arith::CeilDivUIOp, arith::DivUIOp, arith::ExtUIOp,
          arith::IndexCastUIOp, arith::RemUIOp, arith::ShLIOp, arith::ShRUIOp,
          arith::UIToFPOp, math::CtPopOp>(op))
    return Spare::Zeros;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, DenseIntElementsAttr>(constant.getValue())
               ? std::optional(Spare::Anything)
               : std::nullopt;
  if (auto loop = dyn_cast<scf::ForOp>(op);
      loop && needsHolder(loop.getStep().getType()))
    return std::nullopt;
  bool onlyMoves = isa_and_present<linalg::LinalgDialect, scf::SCFDialect,
                                   tensor::TensorDialect>(op->getDialect()) &&
                   !isa<tensor::BitcastOp, tensor::ScatterOp>(op);
  if (onlyMoves || changesOnlySign(op) ||
      isa<arith::AddIOp, arith::AndIOp, arith::FPToSIOp, arith::FPToUIOp,
          arith::MulIOp, arith::OrIOp, arith::SelectOp, arith::SubIOp,
          arith::TruncIOp, arith::XOrIOp>(op))
    return Spare::Anything;
  return std::nullopt;
}

static Value setSpareBits(ImplicitLocOpBuilder &builder, Value value,
                          Spare spare) {
  Type holder = getHolder(value.getType());
  unsigned used = getWidth(value.getType()), all = getWidth(holder);
  auto constant = [&](const APInt &bits) -> Value {
    return arith::ConstantOp::create(builder, IntegerAttr::get(holder, bits));
  };
  if (spare == Spare::Zeros)
    return arith::AndIOp::create(builder, holder, value,
                                 constant(APInt::getLowBitsSet(all, used)));
  Value distance = constant(APInt(all, all - used));
  Value high = arith::ShLIOp::create(builder, holder, value, distance);
  return arith::ShRSIOp::create(builder, high, distance);
}

static TypedAttr widen(TypedAttr constant) {
  Type holder = getElementTypeOrSelf(getHolder(constant.getType()));
  auto extend = [&](const APInt &value) {
    return value.sext(getWidth(holder));
  };
  if (auto scalar = dyn_cast<IntegerAttr>(constant))
    return IntegerAttr::get(holder, extend(scalar.getValue()));
  return cast<DenseIntElementsAttr>(constant).mapValues(holder, extend);
}

static void retype(ValueRange values) {
  for (Value value : values)
    value.setType(getHolder(value.getType()));
}

void fuse::widenIntegers(func::FuncOp function) {
  SmallVector<std::pair<Operation *, Spare>> ops;
  WalkResult walk = function.getBody().walk([&](Operation *op) -> WalkResult {
    if (llvm::none_of(op->getOperandTypes(), needsHolder) &&
        llvm::none_of(op->getResultTypes(), needsHolder))
      return success();
    std::optional<Spare> spare = getSpareBits(op);
    ops.emplace_back(op, spare.value_or(Spare::Anything));
    return success(spare.has_value());
  });
  ArrayRef<Type> inputs = function.getArgumentTypes();
  if (ops.empty() || walk.wasInterrupted() ||
      !llvm::all_of(inputs, keepsBytes) ||
      (llvm::any_of(inputs, needsHolder) &&
       !function.symbolKnownUseEmpty(function->getParentOp())))
    return;

  for (auto [op, spare] : ops) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (OpOperand &operand : op->getOpOperands())
      if (spare != Spare::Anything && !keepsBytes(operand.get().getType()))
        operand.set(setSpareBits(builder, operand.get(), spare));
  }
  function.walk([](Block *block) { retype(block->getArguments()); });
  function.setType(FunctionType::get(function.getContext(),
                                     function.front().getArgumentTypes(),
                                     function.getResultTypes()));
  for (Operation *op : llvm::make_first_range(ops))
    retype(op->getResults());
  for (Operation *op : llvm::make_first_range(ops)) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      constant.setValueAttr(widen(constant.getValue()));
    if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
      op->setAttr(flagged.getIntegerOverflowAttrName(),
                  arith::IntegerOverflowFlagsAttr::get(
                      op->getContext(), arith::IntegerOverflowFlags::none));
    if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, tensor::BitcastOp,
            UnrealizedConversionCastOp>(op) &&
        op->getOperand(0).getType() == op->getResult(0).getType()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  }
}
