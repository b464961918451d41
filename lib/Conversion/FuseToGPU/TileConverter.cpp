//===- TileConverter.cpp - What the patterns of one kernel share ----------===//

#include "TileConverter.h"

#include "Buffer.h"
#include "WarpScopes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

static bool isNeverWritten(Value buffer) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    return isa<MemoryEffectOpInterface>(user) &&
           !hasEffect<MemoryEffects::Write>(user, buffer) &&
           !isa<memref::ExtractAlignedPointerAsIndexOp>(user);
  });
}

/// Most math functions have special cases or tables.
static WalkResult findSteering(Operation *op) {
  bool steers = isa<MapOp, arith::RemFOp>(op) ||
                (isa<math::MathDialect>(op->getDialect()) &&
                 (!isa<math::AbsFOp, math::ExpOp, math::FmaOp, math::RsqrtOp,
                       math::SqrtOp>(op) ||
                  getElementTypeOrSelf(op->getResult(0)).isF64()));
  return steers ? WalkResult::interrupt() : WalkResult::advance();
}

TileConverter::TileConverter(TileKernelOp kernel, WarpScopeOp scope,
                             const Chip &chip,
                             const DenseMap<Operation *, Value> &tensorMaps)
    : chip(chip), tensorMaps(tensorMaps),
      numWarps(scope ? scope.getWarps() : kernel.getWarps()),
      firstWarp(scope ? scope.getFirstWarp() : 0),
      kernelWarps(kernel.getWarps()),
      steeredByData(kernel.walk(findSteering).wasInterrupted()) {
  for (Value argument : kernel.getArguments())
    if (isa<MemRefType>(argument.getType()) && isNeverWritten(argument))
      readOnly.insert(argument);
  kernel.walk([&](Operation *op) { findWindows(op); });
  kernel.walk([&](MBarrierArriveOp op) {
    arrivalWeight = std::lcm(arrivalWeight, getLayoutWarps(op));
  });

  buildRoles(scope ? *scope.getBody() : kernel.getRegion().front(), scope);

  addConversion([](Type type) { return type; });
  addConversion([this](RankedTensorType type, SmallVectorImpl<Type> &types) {
    types.append(getLayoutOfType(type).getNumSlots(), type.getElementType());
    return success();
  });
  addConversion([this](AccumulatorType type, SmallVectorImpl<Type> &types) {
    types.append(type.getLayout(numWarps).getNumSlots(),
                 type.getTile().getElementType());
    return success();
  });
  addConversion([](MemRefType type, SmallVectorImpl<Type> &types) {
    llvm::append_range(types, Buffer::getFieldTypes(type));
    return success();
  });
}

/// Both take an instruction of the whole warp, which LLVM leaves inside loops.
void TileConverter::buildRoles(Block &body, WarpScopeOp scope) {
  bool copies = false;
  bool multiplies = false;
  body.walk([&](Operation *op) {
    if (op->getParentOfType<WarpScopeOp>() != scope)
      return;
    copies |= isa<TmaLoadOp, TmaStoreOp, TmaWaitOp>(op);
    multiplies |= isa<WgmmaOp>(op);
  });
  auto start = OpBuilder::atBlockBegin(&body);
  ThreadBuilder builder = getBuilder(body.getParentOp(), start);
  if (multiplies && numWarps > warpsPerWarpgroup)
    warpId = builder.getWarpId();
  if (!copies)
    return;
  // Under any other test for one lane, ptxas loops over the lanes that pass.
  leader = NVVM::ElectSyncOp::create(builder, builder.getI1Type(),
                                     /*membermask=*/nullptr);
  if (!scope || !onlyStartsLoads(scope))
    leader = builder.both(leader, builder.compare(arith::CmpIPredicate::ult,
                                                  builder.getThreadId(),
                                                  builder.i32(kLanesPerWarp)));
}

void TileConverter::findWindows(Operation *op) {
  auto add = [&](OpOperand &buffer, ValueRange offsets, ArrayRef<int64_t> shape,
                 int64_t promise, bool inBounds) {
    windows[&buffer] =
        getWindowAlignment(cast<MemRefType>(buffer.get().getType()), offsets,
                           shape, promise, inBounds);
  };
  if (auto load = dyn_cast<LoadOp>(op)) {
    add(load.getSourceMutable(), load.getOffsets(), load.getType().getShape(),
        load.getAlignment(), load.getInBounds());
  } else if (auto store = dyn_cast<StoreOp>(op)) {
    add(store.getDestMutable(), store.getOffsets(),
        store.getValue().getType().getShape(), store.getAlignment(),
        store.getInBounds());
  } else if (auto copy = dyn_cast<AsyncCopyOp>(op)) {
    add(copy.getSourceMutable(), copy.getSourceOffsets(), copy.getShape(),
        copy.getAlignment(), copy.getInBounds());
    add(copy.getDestMutable(), copy.getDestOffsets(), copy.getShape(), 0, true);
  } else if (auto gather = dyn_cast<AsyncGatherOp>(op)) {
    add(gather.getDestMutable(), gather.getDestOffsets(), gather.getShape(), 0,
        true);
  }
}

const Layout &TileConverter::getLayoutOfType(RankedTensorType type) const {
  std::unique_ptr<Layout> &layout = layouts[type];
  if (!layout)
    layout = std::make_unique<Layout>(fuse::getLayout(type, numWarps));
  return *layout;
}

static LogicalResult reportDisagreement(Operation *op) {
  InFlightDiagnostic error = op->emitOpError(
      "needs an operand's elements in other threads than its layout has them");
  error.attachNote()
      << "run fuse-infer-layouts and fuse-insert-layout-casts first";
  return error;
}

static FailureOr<Slots> reorder(Operation *op, ValueRange slots,
                                const Layout &from, const Layout &to) {
  if (from == to)
    return Slots(slots);
  if (!from.isSplat() && !from.hasSameOwners(to))
    return reportDisagreement(op);
  return llvm::map_to_vector(to.getSlotMap(from),
                             [&](int64_t slot) { return slots[slot]; });
}

FailureOr<Slots> TileConverter::spread(Operation *op, Value tile,
                                       ValueRange slots,
                                       const Layout &to) const {
  const Layout &from = getLayout(tile);
  if (from.isSplat() || from.getShape() == to.getShape())
    return reorder(op, slots, from, to);
  if (!to.isTiled() || !from.hasSameOwners(to.collapse(from.getShape())))
    return reportDisagreement(op);
  return llvm::map_to_vector(llvm::seq(to.getNumSlots()), [&](int64_t slot) {
    SmallVector<int64_t> coordinates = to.getSlotCoordinates(slot);
    for (auto [coordinate, size] : llvm::zip(coordinates, from.getShape()))
      coordinate %= size;
    return slots[from.findSlot(coordinates)];
  });
}

FailureOr<SmallVector<Slots>> TileConverter::spread(Operation *op,
                                                    ValueRange tiles,
                                                    ArrayRef<ValueRange> slots,
                                                    const Layout &to) const {
  SmallVector<Slots> results;
  for (auto [tile, values] : llvm::zip_equal(tiles, slots)) {
    // The condition of a select may be a scalar.
    FailureOr<Slots> result = isa<TensorType>(tile.getType())
                                  ? spread(op, tile, values, to)
                                  : Slots(to.getNumSlots(), values.front());
    if (failed(result))
      return failure();
    results.push_back(std::move(*result));
  }
  return results;
}

LogicalResult TileConverter::replace(ConversionPatternRewriter &rewriter,
                                     Operation *op, ArrayRef<Slots> results,
                                     const Layout &layout) const {
  SmallVector<Slots> replacements;
  for (auto [result, slots] : llvm::zip_equal(op->getResults(), results)) {
    FailureOr<Slots> reordered = reorder(op, slots, layout, getLayout(result));
    if (failed(reordered))
      return failure();
    replacements.push_back(std::move(*reordered));
  }
  rewriter.replaceOpWithMultiple(op, std::move(replacements));
  return success();
}

Slots fuse::cloneBody(OpBuilder &builder, Region &region,
                      ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}
