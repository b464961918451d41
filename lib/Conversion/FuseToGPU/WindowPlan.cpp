//===- WindowPlan.cpp - The runs of a window, clipped to a buffer ---------===//

#include "WindowPlan.h"

#include "TileConverter.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// One dimension of a window, and the part of it that lies in the buffer.
class WindowSide {
public:
  WindowSide(ThreadBuilder &builder, Value offset, Index size, int64_t extent,
             Clip clip, SmallVector<Index> coordinates)
      : coordinates(std::move(coordinates)) {
    if (clip == Clip::None)
      return;
    // Clamping first makes all the rest fit 32 bits.
    Type i64 = builder.getI64Type();
    Value bound = builder.materialize(size, i64);
    Value clamped = builder.binary<arith::MinSIOp>(
        builder.binary<arith::MaxSIOp>(builder.resize(offset, i64),
                                       builder.constant(i64, -extent)),
        bound);
    Value room = builder.binary<arith::MinSIOp>(
        builder.binary<arith::SubIOp>(bound, clamped),
        builder.constant(i64, extent));
    end = builder.resize(room, builder.getI32Type());
    if (clip == Clip::End)
      return;
    Value before = builder.binary<arith::MinSIOp>(clamped, builder.zero(i64));
    begin = builder.binary<arith::SubIOp>(
        builder.i32(0), builder.resize(before, builder.getI32Type()));
  }

  Index getCoordinate(int64_t slot) const { return coordinates[slot]; }
  bool isClipped() const { return static_cast<bool>(end); }

  /// Whether the elements from that of slot `first` to that of slot `last` are
  /// in the buffer. Each comparison has a constant on one side.
  Value contains(ThreadBuilder &builder, int64_t first, int64_t last) const {
    auto test = [&](arith::CmpIPredicate predicate, int64_t slot, Value limit) {
      if (!limit)
        return Value();
      Index coordinate = coordinates[slot];
      return builder.compare(predicate, builder.i32(coordinate.constant),
                             builder.subtract({limit}, {coordinate.base}).base);
    };
    Value fromBegin = test(arith::CmpIPredicate::sge, first, begin);
    return builder.both(fromBegin, test(arith::CmpIPredicate::slt, last, end));
  }

  /// How many elements from that of `slot` come before the buffer's end.
  Value getRoom(ThreadBuilder &builder, int64_t slot) const {
    return builder.materialize(builder.subtract({end}, coordinates[slot]),
                               builder.getI32Type());
  }

private:
  SmallVector<Index> coordinates;
  /// Coordinates in the tile. Null where the whole tile is known to be inside.
  Value begin;
  Value end;
};
} // namespace

static Value containsAll(ThreadBuilder &builder, ArrayRef<WindowSide> sides,
                         int64_t first, int64_t last) {
  Value inside;
  for (const WindowSide &side : sides)
    inside = builder.both(inside, side.contains(builder, first, last));
  return inside;
}

AccessPlan fuse::planWindow(ThreadBuilder &builder, const Buffer &buffer,
                            ArrayRef<ValueRange> operands, const Layout &layout,
                            const WindowAlignment &alignment) {
  Slots offsets = getScalars(operands);
  // The tile spans the buffer's last dimensions, and one element of the others.
  int64_t leading = offsets.size() - layout.getRank();
  SmallVector<WindowSide> sides;
  for (auto [dim, offset] : llvm::enumerate(offsets)) {
    int64_t tileDim = dim - leading;
    if (tileDim < 0)
      sides.emplace_back(builder, offset, buffer.getSize(dim), 1,
                         alignment.clips[dim],
                         SmallVector<Index>(layout.getNumSlots()));
    else
      sides.emplace_back(builder, offset, buffer.getSize(dim),
                         layout.getShape()[tileDim], alignment.clips[dim],
                         builder.getCoordinates(layout, tileDim));
  }

  AccessPlan plan = {
      findRuns(layout, buffer.getElementType(), alignment.dim, alignment.bytes),
      buffer.getDistanceType()};
  auto widen = [&](Index index) {
    return Index{builder.resize(index.base, plan.distanceType), index.constant};
  };
  for (Run &run : plan.runs) {
    SmallVector<Index> indices;
    for (auto [side, offset] : llvm::zip_equal(sides, offsets))
      indices.push_back(builder.add(widen(Index::split(offset)),
                                    widen(side.getCoordinate(run.slots[0]))));
    run.distance = buffer.getDistance(builder, indices);
    run.whole =
        containsAll(builder, sides, run.slots.front(), run.slots.back());
  }
  if (alignment.edgeMultiple % plan.runs.front().slots.size() == 0 ||
      !sides[leading + *alignment.dim].isClipped())
    return plan;
  plan.buildMask = [sides](ThreadBuilder &edge, int64_t slot) {
    return containsAll(edge, sides, slot, slot);
  };
  plan.buildCount = [sides, line = leading + *alignment.dim](
                        ThreadBuilder &at, const Run &run) -> Value {
    int64_t first = run.slots.front();
    Value count = at.binary<arith::MinSIOp>(sides[line].getRoom(at, first),
                                            at.i32(run.slots.size()));
    return arith::SelectOp::create(at, containsAll(at, sides, first, first),
                                   count, at.i32(0));
  };
  return plan;
}
