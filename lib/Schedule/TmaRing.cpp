//===- TmaRing.cpp - Tiles that TMA moves, and warp scopes ----------------===//

#include "TmaRing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// TmaRing
//===----------------------------------------------------------------------===//

TmaRing::TmaRing(KernelShell &shell, TileBuilder &builder, const Plane &plane,
                 const TmaWindow &window, int64_t stages)
    : shell(shell), builder(builder), plane(plane), window(window),
      ring(builder.allocateRing(stages, plane.getTileShape(),
                                window.access->as<traced::Access>()->element)) {
}

TmaRing::TmaRing(const TmaRing &lender, const TmaWindow &window)
    : shell(lender.shell), builder(lender.builder), plane(lender.plane),
      window(window), ring(lender.ring) {}

Value TmaRing::createView() {
  // The host makes the tensor map, so all that it needs is a parameter.
  auto getSize = [&](IndexExpr size) -> OpFoldResult {
    if (std::optional<int64_t> constant = size.getConstant())
      return builder.getIndexAttr(*constant);
    return builder.toIndex(shell.getParameter(size));
  };
  const auto &access = *window.access->as<traced::Access>();
  OpFoldResult offset = getSize(window.offset);
  auto sizes = llvm::map_to_vector(window.sizes, getSize);
  return memref::ReinterpretCastOp::create(
      builder, shell.getBuffer(access.buffer), offset, sizes,
      llvm::map_to_vector(window.strides, getSize));
}

SmallVector<Value> TmaRing::getWindowOffsets(Placement tile) {
  if (plane.isTransposed)
    std::swap(tile.outer, tile.inner);
  TileEmitter scalars(shell, *plane.trace, plane.tiling, tile, builder.mark());
  auto offsets = llvm::map_to_vector(window.leading, [&](IndexExpr coordinate) {
    return builder.toIndex(scalars.evaluate(coordinate));
  });
  for (auto [index, length] : llvm::zip_equal(
           std::array{tile.outer, tile.inner}, plane.getTileShape()))
    offsets.push_back(builder.toIndex(
        builder.createOrFold<arith::MulIOp>(index, shell.getIndex(length))));
  return offsets;
}

void TmaRing::load(Placement tile, Value stage, Value mbarriers) {
  SmallVector<Value> from = getWindowOffsets(tile);
  SmallVector<Value> to = getStage(stage).getOffsets(builder);
  TmaLoadOp::create(builder, window.access->loc, view, from, ring, to,
                    plane.getTileShape(), mbarriers, to.front());
}

void TmaRing::store(Value matrix, Placement tile) {
  SmallVector<Value> from = getStage(nullptr).getOffsets(builder);
  StoreOp::create(builder, window.access->loc, matrix, ring, from,
                  /*alignment=*/0, /*in_bounds=*/true);
  TmaStoreOp::create(builder, window.access->loc, ring, from, view,
                     getWindowOffsets(tile), plane.getTileShape());
}

Value TmaRing::read() {
  auto type =
      RankedTensorType::get(plane.getTileShape(), getElementTypeOrSelf(ring));
  return LoadOp::create(builder, window.access->loc, type, ring,
                        getStage(nullptr).getOffsets(builder), /*fill=*/nullptr,
                        /*alignment=*/0,
                        /*in_bounds=*/true);
}

//===----------------------------------------------------------------------===//
// Handover
//===----------------------------------------------------------------------===//

Value fuse::allocateMBarriers(TileBuilder &builder, int64_t count,
                              int64_t arrivals) {
  Value mbarriers = SharedAllocOp::create(builder, ArrayRef(count),
                                          builder.getI64Type(), "mbarriers");
  MBarrierInitOp::create(builder, mbarriers, arrivals);
  return mbarriers;
}

Handover::Handover(KernelShell &shell, TileBuilder &builder, int64_t stages,
                   int64_t loads)
    : builder(builder), stages(shell.getIndex(stages)),
      full(allocateMBarriers(builder, stages, loads)),
      empty(allocateMBarriers(builder, stages, /*arrivals=*/1)) {}

Value Handover::getStage(Value slice) {
  return builder.toIndex(builder.createOrFold<arith::RemUIOp>(slice, stages));
}

Value Handover::getLap(Value slice) {
  return builder.createOrFold<arith::DivUIOp>(slice, stages);
}

Value Handover::acquire(Value slice) {
  Value stage = getStage(slice);
  Value before = builder.createOrFold<arith::SubIOp>(
      getLap(slice), builder.constant(slice.getType(), 1));
  MBarrierWaitOp::create(builder, empty, stage, builder.toIndex(before));
  return stage;
}

Value Handover::await(Value slice) {
  Value stage = getStage(slice);
  MBarrierWaitOp::create(builder, full, stage, builder.toIndex(getLap(slice)));
  return stage;
}

void Handover::release(Value slice) {
  MBarrierArriveOp::create(builder, empty, getStage(slice));
}

void fuse::specializeWarps(TileBuilder &builder, int64_t consumerWarps,
                           function_ref<void()> produce) {
  Block *scopes = &WarpSpecializeOp::create(builder).getRegion().emplaceBlock();
  auto open = [&](int64_t warps, int32_t registers) {
    // With one consumer, every thread can have all the registers it can name.
    bool isTight = consumerWarps > warpsPerWarpgroup;
    builder.setInsertionPointToEnd(scopes);
    auto scope = WarpScopeOp::create(
        builder, warps,
        isTight ? builder.getI32IntegerAttr(registers) : nullptr);
    builder.setInsertionPointToEnd(&scope.getRegion().emplaceBlock());
    builder.setInsertionPoint(builder.mark());
  };
  open(warpsPerWarpgroup, 40);
  produce();
  open(consumerWarps, 232);
}
