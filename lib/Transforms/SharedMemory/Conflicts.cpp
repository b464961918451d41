//===- Conflicts.cpp - Which accesses need a barrier between them ---------===//

#include "Conflicts.h"

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

static bool mayOverlap(Value a, Value b) {
  auto first = a.getDefiningOp<SharedAllocOp>();
  auto second = b.getDefiningOp<SharedAllocOp>();
  if (!first || !second)
    return a == b;
  return *first.getOffset() < *second.getOffset() + second.getNumBytes() &&
         *second.getOffset() < *first.getOffset() + first.getNumBytes();
}

/// Its mbarrier orders a load, and nothing else touches what a store writes.
static bool isBulkWrite(const Access &access) {
  return access.writes && isa<TmaLoadOp, TmaStoreOp>(access.op);
}

namespace {
/// What decides which thread touches which element of a window.
struct Window {
  RankedTensorType tile;
  ValueRange offsets;
};
} // namespace

static std::optional<Window> getWindow(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op))
    return Window{load.getType(), load.getOffsets()};
  if (auto store = dyn_cast<StoreOp>(op))
    return Window{store.getValue().getType(), store.getOffsets()};
  return std::nullopt;
}

/// Whether `value` is the same each time that it is used.
static bool isLoopInvariant(Value value) {
  return matchPattern(value, m_Constant()) ||
         !value.getParentRegion()->getParentOfType<LoopLikeOpInterface>();
}

/// Whether both accesses give each element of one window to the same single
/// thread, as when a tile is updated in place.
static bool stayWithinThreads(const Access &a, const Access &b) {
  std::optional<Window> first = getWindow(a.op);
  std::optional<Window> second = getWindow(b.op);
  if (a.buffer != b.buffer || !first || !second ||
      !llvm::equal(first->offsets, second->offsets) ||
      !llvm::all_of(first->offsets, isLoopInvariant))
    return false;
  Layout layout = getLayout(first->tile, getLayoutWarps(a.op));
  return layout.getReplication() == 1 &&
         layout.hasSameOwners(getLayout(second->tile, getLayoutWarps(b.op)));
}

/// How far `index` moves at least from one trip of `loop` to the next, always
/// in the same direction. 0 if that is not known.
static uint64_t getLeastAdvance(Value index, scf::ForOp loop) {
  auto getMagnitude = [](Value value) -> uint64_t {
    APInt constant;
    return matchPattern(value, m_ConstantInt(&constant))
               ? constant.abs().getLimitedValue()
               : 0;
  };
  if (index == loop.getInductionVar()) {
    // A step is positive, so it is no less than any of its factors.
    uint64_t step = std::max<uint64_t>(getMagnitude(loop.getStep()), 1);
    if (auto product = loop.getStep().getDefiningOp<arith::MulIOp>())
      for (Value factor : product->getOperands())
        step = std::max(step, getMagnitude(factor));
    return step;
  }
  Operation *op = index.getDefiningOp();
  if (isa_and_present<arith::IndexCastOp>(op))
    return getLeastAdvance(op->getOperand(0), loop);
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return 0;
  for (int side : {0, 1}) {
    Value fixed = op->getOperand(side);
    if (!loop.isDefinedOutsideOfLoop(fixed) &&
        !matchPattern(fixed, m_Constant()))
      continue;
    return llvm::SaturatingMultiply<uint64_t>(
        getLeastAdvance(op->getOperand(1 - side), loop),
        isa<arith::MulIOp>(op) ? getMagnitude(fixed) : 1);
  }
  return 0;
}

/// Whether no two runs of `store` write the same element.
static bool movesOn(StoreOp store) {
  ArrayRef<int64_t> shape = store.getValue().getType().getShape();
  SmallVector<uint64_t> extents(store.getOffsets().size() - shape.size(), 1);
  llvm::append_range(extents, shape);
  for (auto loop = store->getParentOfType<LoopLikeOpInterface>(); loop;
       loop = loop->getParentOfType<LoopLikeOpInterface>()) {
    auto counted = dyn_cast<scf::ForOp>(loop.getOperation());
    if (!counted || llvm::all_of_zip(store.getOffsets(), extents,
                                     [&](Value offset, uint64_t extent) {
                                       return getLeastAdvance(offset, counted) <
                                              extent;
                                     }))
      return false;
  }
  return true;
}

/// Writes to global memory that need no order. Where the runs of one scatter
/// meet, any of them may win, and scalar stores set flags.
static bool areUnorderedWrites(const Access &a, const Access &b) {
  if (!a.writes || !b.writes || a.buffer.getDefiningOp<SharedAllocOp>())
    return false;
  auto isMarked = [](Operation *op) {
    return isa<ScatterOp>(op) && op->hasAttr(ScatterOp::unorderedAttrName);
  };
  if (a.op != b.op)
    return (!accessesTile(a.op) && !accessesTile(b.op)) ||
           (isMarked(a.op) && isMarked(b.op));
  auto store = dyn_cast<StoreOp>(a.op);
  return !store || movesOn(store);
}

bool fuse::conflict(const Access &a, const Access &b, Footprints &footprints) {
  return (a.writes || b.writes) && mayOverlap(a.buffer, b.buffer) &&
         !isBulkWrite(a) && !isBulkWrite(b) && !areUnorderedWrites(a, b) &&
         !stayWithinThreads(a, b) && !footprints.stayWithinThreads(a, b);
}
