//===- LoadRing.cpp - A gather that runs several steps ahead --------------===//

#include "LoadRing.h"

#include "ProductPlan.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

LoadRing::LoadRing(GatherOp like, int64_t stages, bool isPadded)
    : builder(like.getLoc(), /*rank=*/3), rows(like.getType().getDimSize(0)),
      runs(like.getType().getDimSize(1)), length(like.getType().getDimSize(2)) {
  builder.setInsertionPoint(like);
  Type element = like.getType().getElementType();
  TileShape shape = {stages, rows, runs * length};
  int64_t bytes = getStorageBytes(element);
  isTransposed = length == 1 && (bytes < minCopyBytes || runs < 8);
  if (isTransposed) {
    perWord = std::max<int64_t>(minCopyBytes / bytes, 1);
    shape = {stages, runs, rows, perWord};
  } else if (isPadded && runs % 8 == 0) {
    // Rows that are an odd number of such reads apart share no banks.
    shape.back() += 4 * length;
  }
  ring = SharedAllocOp::create(builder, shape, element, "encoded factors");
}

SmallVector<Value> LoadRing::getWindow(Value stage, int64_t column) {
  SmallVector<Value> window(cast<MemRefType>(ring.getType()).getRank(),
                            arith::ConstantIndexOp::create(builder, 0));
  window.front() = builder.toIndex(stage);
  window.back() = arith::ConstantIndexOp::create(builder, column);
  return window;
}

void LoadRing::copy(GatherOp gather, Value exists, Value stage) {
  builder.setInsertionPoint(gather);
  Value offsets = gather.getOffsets();
  Value mask = exists;
  if (gather.getMask())
    mask = builder.select(exists, gather.getMask(),
                          builder.constant(builder.getBoolAttr(false)));
  mask = matchPattern(mask, m_One()) ? nullptr
                                     : builder.broadcast(mask, {rows, runs, 1});
  if (perWord > 1) {
    Type type = getElementTypeOrSelf(offsets);
    offsets = builder.apply<arith::AndIOp>(
        type, {offsets, builder.constant(type, -perWord)});
  }
  auto arrange = [&](Value tile) -> Value {
    if (!tile)
      return nullptr;
    return isTransposed ? builder.transpose(tile, {1, 0, 2})
                        : builder.reshape(tile, {rows, runs});
  };
  offsets = arrange(offsets);
  mask = arrange(mask);
  AsyncGatherOp::create(builder, gather.getSource(), offsets, mask, ring,
                        getWindow(stage), length * perWord,
                        std::max<int64_t>(gather.getAlignment(), minCopyBytes));
}

Value LoadRing::load(ArrayRef<int64_t> shape, ValueRange window) {
  return LoadOp::create(
      builder, RankedTensorType::get(shape, getElementTypeOrSelf(ring)), ring,
      window, /*fill=*/nullptr, /*alignment=*/0, /*in_bounds=*/true);
}

Value LoadRing::read(GatherOp gather, Value stage) {
  builder.setInsertionPoint(gather);
  if (!isTransposed)
    return builder.reshape(load({rows, runs * length}, getWindow(stage)),
                           gather.getType().getShape());
  auto loadPlace = [&](int64_t place) {
    return builder.transpose(load({runs, rows, 1}, getWindow(stage, place)),
                             {1, 0, 2});
  };
  Type type = getElementTypeOrSelf(gather.getOffsets());
  Value place = builder.apply<arith::AndIOp>(
      type, {gather.getOffsets(), builder.constant(type, perWord - 1)});
  Value value = loadPlace(0);
  for (int64_t other : llvm::seq<int64_t>(1, perWord))
    value =
        builder.select(builder.isEqual(place, builder.constant(type, other)),
                       loadPlace(other), value);
  return value;
}
