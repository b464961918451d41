//===- ArgTable.h - Static shapes and types of FuseArgs ---------*- C++ -*-===//

#ifndef FUSE_LIB_DIALECT_ARGTABLE_H
#define FUSE_LIB_DIALECT_ARGTABLE_H

#include "fuse-mlir/Dialect/BlockOps.h"

namespace mlir::fuse {

using StaticShape = SmallVector<int64_t>;

struct ArgType {
  StaticShape shape;
  Type element;
};

/// What each FuseArg of a kernel holds, up to the step being verified. Every
/// failure has been reported at `user`.
class ArgTable {
public:
  explicit ArgTable(KernelOp kernel) : kernel(kernel) {}

  /// The type of `arg` as declared, whether or not it may be read yet.
  FailureOr<ArgType> lookup(Operation *user, FuseArg arg);
  FailureOr<ArgType> lookupForRead(Operation *user, FuseArg arg);

  /// The shape of a FuseArg or of a list of sizes.
  FailureOr<StaticShape> lookupShape(Operation *user, Attribute source);

  /// The buffer behind an input or an output that has been looked up.
  MemRefType getBuffer(FuseArg arg);

  LogicalResult define(Operation *writer, FuseArg arg, ArgType type);
  Operation *getWriter(FuseArg arg) const;

private:
  FailureOr<Type> lookupPosition(Operation *user, FuseArg arg, StringRef noun,
                                 unsigned position, ArrayAttr types);
  FailureOr<ArgType> lookupViewed(Operation *user, FuseArg view,
                                  FuseArg source);
  FailureOr<ArgType> lookupReshaped(Operation *user, ReshapedAttr view);
  FailureOr<ArgType> lookupSwapped(Operation *user, SwapDimsAttr view);

  KernelOp kernel;
  DenseMap<FuseArg, std::pair<Operation *, ArgType>> written;
};

/// A dynamic size may be any.
bool mayEqual(int64_t a, int64_t b);
bool broadcastsTo(ArrayRef<int64_t> shape, ArrayRef<int64_t> target);
/// Grows `shape` to take in `other`. A conflict is left for the access that has
/// it to report.
void broadcastInto(StaticShape &shape, ArrayRef<int64_t> other);

/// A shape as in `[4, ?]`.
std::string describeShape(ArrayRef<int64_t> shape);

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_ARGTABLE_H
