//===- ThreadBuilder.h - Building the code of one thread --------*- C++ -*-===//
//
// An op on a tile becomes the same op on each of a thread's slots. This builder
// keeps that from multiplying the work: indices are a shared base plus a
// constant, and nothing is built twice from the same operands.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_THREADBUILDER_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_THREADBUILDER_H

#include "fuse-mlir/Layout/Layout.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Builders.h"

namespace mlir::fuse {

/// What one thread holds of a tile. Equal elements are the same Value.
using Slots = SmallVector<Value>;

/// An integer as `base + constant`, in wrapping arithmetic. A null base is 0.
struct Index {
  Value base;
  int64_t constant = 0;

  /// Finds the constant in `value`, if it is one or adds one.
  static Index split(Value value);
};

/// Reuses what it has built, so it must stay in one block and move forward.
/// Give a nested region a builder of its own.
class ThreadBuilder : public ImplicitLocOpBuilder {
public:
  ThreadBuilder(Location loc, const OpBuilder &builder, int64_t numWarps,
                int64_t firstWarp = 0, int64_t kernelWarps = 0)
      : ImplicitLocOpBuilder(loc, builder), numWarps(numWarps),
        firstWarp(firstWarp), kernelWarps(std::max(kernelWarps, numWarps)) {}

  using Arm = function_ref<Slots(ThreadBuilder &)>;
  /// Builds `if (condition) body() else otherwise`, and returns the results.
  /// A null condition is true.
  Slots branch(Value condition, ValueRange otherwise, Arm body);
  /// The same where both arms compute their results.
  Slots choose(Value condition, TypeRange types, Arm body, Arm otherwise);

  //===--- Integers -------------------------------------------------------===//

  Value constant(Type type, int64_t value);
  Value i32(int64_t value) { return constant(getI32Type(), value); }
  Value zero(Type type);

  /// A binary op without flags, built once for the same operands.
  template <typename Op>
  Value binary(Value lhs, Value rhs) {
    Value &result = built[{TypeID::get<Op>(), lhs, rhs}];
    if (!result)
      result = Op::create(*this, lhs, rhs);
    return result;
  }

  Value compare(arith::CmpIPredicate predicate, Value lhs, Value rhs) {
    return arith::CmpIOp::create(*this, predicate, lhs, rhs);
  }

  /// The conjunction of two predicates, where null means true.
  Value both(Value lhs, Value rhs);
  /// The same, where `rhs` may be poison if `lhs` is false.
  Value andThen(Value lhs, Value rhs);
  /// Whether `predicate` holds in the whole warp, which must all get here.
  Value inAllLanes(Value predicate);

  /// Sign-extends or truncates an integer or an index. Null stays null.
  Value resize(Value value, Type type);

  Index add(Index lhs, Index rhs);
  Index subtract(Index lhs, Index rhs);
  Index multiply(Index lhs, Index rhs, Type type);
  Value materialize(Index index, Type type);

  //===--- The thread's place in a layout ---------------------------------===//

  /// The thread's number within its scope.
  Value getThreadId();

  /// Its warp's, in a form that ptxas knows to be the same in all lanes.
  Value getWarpId();

  /// `thread / weight % size`.
  Value getThreadDigit(int64_t weight, int64_t size);

  /// The sum over the lane and warp digits of their value times `getStride`.
  /// Null if that is always 0.
  Value sumThreadDigits(const Layout &layout,
                        function_ref<int64_t(const Digit &)> getStride);

  /// For each slot, its element's coordinate along `dim`, as an i32.
  SmallVector<Index> getCoordinates(const Layout &layout, int64_t dim);

  /// True in one of the threads that hold each element. Null if there is only
  /// one.
  Value isFirstCopy(const Layout &layout);

  //===--- Registers ------------------------------------------------------===//

  Value makeVector(ValueRange elements);
  Slots splitVector(Value vector);

  /// The integers in which `elements` lie in memory: of 32 bits, or 64 for
  /// elements that wide. Under 32 bits in all make one narrower word.
  Slots packWords(ValueRange elements);
  Slots unpackWords(ValueRange words, Type elementType);

  /// An instruction with several results returns them as one struct.
  Type joinTypes(ArrayRef<Type> results);
  Slots splitResults(Value joined);

  /// The `values`, all of one type, that another lane has.
  Slots shuffle(ValueRange values, NVVM::ShflKind kind, Value lane);

  /// Calls `compute` with the `operands` of each slot, once for equal ones.
  /// With `inPairs`, neighbouring slots that differ go together, as vectors.
  SmallVector<Slots> mapSlots(ArrayRef<Slots> operands, bool inPairs,
                              function_ref<Slots(ValueRange)> compute);

private:
  Value toStorage(Value element);
  Value fromStorage(Value stored, Type elementType);

  /// The scope's warps, and where they lie among the kernel's.
  int64_t numWarps;
  int64_t firstWarp;
  int64_t kernelWarps;
  Value threadId;
  DenseMap<Attribute, Value> constants;
  DenseMap<std::tuple<TypeID, Value, Value>, Value> built;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_THREADBUILDER_H
