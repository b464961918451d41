//===- WarpgroupOps.cpp - Accumulators, and verifiers for wgmma -----------===//

#include "Windows.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t maxColumns = 256;
/// Of K, in one instruction.
static constexpr int64_t depthBytes = 32;

//===----------------------------------------------------------------------===//
// Accumulators
//===----------------------------------------------------------------------===//

Type fuse::getAccumulatorType(Type tile) {
  return AccumulatorType::get(tile.getContext(),
                              cast<RankedTensorType>(tile).dropEncoding());
}

Layout AccumulatorType::getLayout(int64_t numWarps) const {
  return getFragmentRows(getTile().getShape(), numWarps);
}

static LogicalResult verifyAccumulator(Operation *op, AccumulatorType type) {
  RankedTensorType tile = type.getTile();
  int64_t warps = getLayoutWarps(op);
  auto scope = op->getParentOfType<WarpScopeOp>();
  if (warps % warpsPerWarpgroup != 0 ||
      (scope && scope.getFirstWarp() % warpsPerWarpgroup != 0))
    return op->emitOpError("needs a scope of whole warpgroups, of ")
           << warpsPerWarpgroup << " warps each";
  if (!isTile(tile) || tile.getEncoding() || tile.getRank() != 2 ||
      llvm::errorToBool(verifyTileShape(tile.getShape())) ||
      !(tile.getElementType().isF32() || tile.getElementType().isInteger(32)))
    return op->emitOpError("needs a matrix of f32 or i32, but got ") << tile;
  if (tile.getDimSize(0) % (kMmaRows * warps) != 0)
    return op->emitOpError("needs a multiple of ")
           << kMmaRows << " rows * " << warps << " warps = " << kMmaRows * warps
           << " rows, but got " << tile;
  int64_t columns = tile.getDimSize(1);
  int64_t step = tile.getElementType().isF32() || columns <= 32 ? 8 : 16;
  if (columns % step != 0 || columns > maxColumns)
    return op->emitOpError("needs a multiple of ")
           << step << " columns up to " << maxColumns << ", but got " << tile;
  return verifyRunsInAllThreads(op);
}

/// A second use would copy registers that are still being written.
static LogicalResult verifySingleUse(Operation *op, Value acc) {
  Operation *other = nullptr;
  for (Operation *user : acc.getUsers())
    if (user != op && (user->getBlock()->findAncestorOpInBlock(*op) ||
                       op->getBlock()->findAncestorOpInBlock(*user)))
      other = user;
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  if (loop && !loop->isAncestor(acc.getParentBlock()->getParentOp()))
    other = loop;
  if (!other)
    return success();
  InFlightDiagnostic error =
      op->emitOpError("uses an accumulator that is used more than once");
  error.attachNote(other->getLoc()) << "it is used again here";
  return error;
}

LogicalResult WgmmaInitOp::verify() {
  return verifyAccumulator(*this, getType());
}

LogicalResult WgmmaResultOp::verify() {
  if (failed(verifyAccumulator(*this, getAcc().getType())))
    return failure();
  return verifySingleUse(*this, getAcc());
}

//===----------------------------------------------------------------------===//
// The product
//===----------------------------------------------------------------------===//

Product WgmmaOp::getProduct() {
  RankedTensorType tile = getType().getTile();
  return {tile.getDimSize(0), tile.getDimSize(1), getDepth(),
          4 / getStorageBytes(getRhs().getType().getElementType())};
}

/// It also writes nothing in particular, which keeps it on its side of a wait.
void WgmmaOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand *operand : {&getLhsMutable(), &getRhsMutable()})
    if (isa<MemRefType>(operand->get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), operand);
  effects.emplace_back(MemoryEffects::Write::get());
}

static LogicalResult verifyElements(WgmmaOp op, Type element) {
  Type sum = op.getType().getTile().getElementType();
  if (getElementTypeOrSelf(op.getLhs()) != element)
    return op.emitOpError("needs operands of one element type, but got ")
           << getElementTypeOrSelf(op.getLhs()) << " and " << element;
  if (sum.isF32() ? !isa<Float16Type, BFloat16Type, Float32Type>(element)
                  : !element.isSignlessInteger(8))
    return op.emitOpError("cannot accumulate products of ")
           << element << " in " << sum;
  if ((op.getUnsignedLhs() || op.getUnsignedRhs()) && element.isFloat())
    return op.emitOpError("cannot read ") << element << " as unsigned";
  // Mixing them needs PTX 8.4, which is newer than the chip's.
  if (op.getUnsignedLhs() != op.getUnsignedRhs())
    return op.emitOpError("needs both operands unsigned, or neither");
  int64_t bytes = getStorageBytes(element);
  if (bytes != 2 && (op.getTransposeLhs() || !op.getTransposeRhs()))
    return op.emitOpError("needs operands of ")
           << element
           << " to have their depth along their rows: transpose_rhs "
              "and no transpose_lhs";
  if (op.getDepth() * bytes % depthBytes != 0)
    return op.emitOpError("needs a depth that is a multiple of ")
           << depthBytes / bytes << ", but got " << op.getDepth();
  return success();
}

LogicalResult WgmmaOp::verify() {
  Type element = getRhs().getType().getElementType();
  if (failed(verifyAccumulator(*this, getType())) ||
      failed(verifyElements(*this, element)) ||
      failed(verifySingleUse(*this, getAcc())))
    return failure();
  Product product = getProduct();
  auto verifyOperand = [&](Value buffer, ValueRange offsets, int64_t side,
                           bool hasDepthAlongRows) {
    auto tile = hasDepthAlongRows
                    ? RankedTensorType::get({side, product.k}, element)
                    : RankedTensorType::get({product.k, side}, element);
    return verifyPanelWindow(*this, tile, buffer, offsets,
                             hasDepthAlongRows ? depthBytes : 0);
  };
  if (failed(verifyOperand(getRhs(), getRhsOffsets(), product.n,
                           getTransposeRhs())))
    return failure();
  auto tile = dyn_cast<RankedTensorType>(getLhs().getType());
  if (!tile)
    return verifyOperand(getLhs(), getLhsOffsets(), product.m,
                         !getTransposeLhs());
  if (tile.getShape() != ArrayRef({product.m, product.k}) ||
      getTransposeLhs() || !getLhsOffsets().empty())
    return emitOpError("needs a tile on the left to be ")
           << product.m << "x" << product.k
           << ", without offsets or transpose_lhs";
  return success();
}
