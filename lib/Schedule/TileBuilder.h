//===- TileBuilder.h - Tile ops with implicit broadcasts --------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_TILEBUILDER_H
#define FUSE_LIB_SCHEDULE_TILEBUILDER_H

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::fuse {

using TileShape = SmallVector<int64_t, 4>;

/// All tiles of a kernel have one rank, with size 1 where they do not vary. A
/// scalar stands for a tile that does not vary at all.
class TileBuilder : public ImplicitLocOpBuilder {
public:
  TileBuilder(Location loc, unsigned rank)
      : ImplicitLocOpBuilder(loc, loc.getContext()), rank(rank) {}

  /// The shape that all of `values` broadcast to. Null ones are ignored.
  TileShape getShape(ArrayRef<Value> values) const;
  Value broadcast(Value value, ArrayRef<int64_t> shape);
  Value reshape(Value tile, ArrayRef<int64_t> shape);
  /// Each element `count` times in a row along `dim`.
  Value repeat(Value tile, unsigned dim, int64_t count);
  Value transpose(Value tile, ArrayRef<int64_t> permutation);
  /// Sees `dim` as groups of `high` by `low` runs of `unit` elements, and
  /// transposes each group.
  Value shuffle(Value tile, unsigned dim, int64_t high, int64_t low,
                int64_t unit = 1);
  /// Between float types, or to a narrower integer.
  Value convert(Value value, Type element);

  Value constant(TypedAttr value);
  Value constant(Type type, int64_t value) {
    return constant(getIntegerAttr(type, value));
  }
  /// An op with no effect, before which ops can still be put later.
  Operation *mark() { return constant(getBoolAttr(true)).getDefiningOp(); }
  Value iota(Type type, unsigned dim, int64_t size);

  Value toIndex(Value integer) {
    return createOrFold<arith::IndexCastOp>(getIndexType(), integer);
  }

  /// Stages of `matrix` in shared memory, with the widest swizzle that fits.
  Value allocateRing(int64_t stages, ArrayRef<int64_t> matrix, Type element);
  /// An `scf.for`. `body` takes and gives the state.
  SmallVector<Value>
  loop(Value begin, Value end, Value stride, ValueRange state,
       function_ref<SmallVector<Value>(Value, ValueRange)> body);

  /// The same for a loop that has one step at most.
  SmallVector<Value>
  loopOnce(Value begin, Value end, ValueRange state,
           function_ref<SmallVector<Value>(Value, ValueRange)> body);

  /// An elementwise op with results of the element types `types`.
  Operation *apply(OperationName name, ArrayRef<NamedAttribute> attributes,
                   TypeRange types, ArrayRef<Value> operands);
  template <typename Op, typename... Attributes>
  Value apply(Type type, ArrayRef<Value> operands, Attributes... attributes) {
    return apply(OperationName(Op::getOperationName(), getContext()),
                 {attributes...}, type, operands)
        ->getResult(0);
  }
  /// A null condition stands for true.
  Value select(Value condition, Value ifTrue, Value ifFalse);
  Value isEqual(Value a, Value b);
  Value combine(vector::CombiningKind kind, Value a, Value b);

  /// Reduces a tile to size 1 along `dim`.
  Value reduce(vector::CombiningKind kind, Value source, unsigned dim);
  /// Reduces it to size `length`, by combining elements that far apart.
  Value fold(vector::CombiningKind kind, Value source, unsigned dim,
             int64_t length);
  /// The same in order, for tiles of one shape, after any accumulators.
  SmallVector<Value>
  fold(ArrayRef<Value> sources, ArrayRef<Value> accumulators, unsigned dim,
       int64_t length,
       function_ref<SmallVector<Value>(ValueRange, ValueRange)> buildCombiner);

private:
  unsigned rank;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TILEBUILDER_H
