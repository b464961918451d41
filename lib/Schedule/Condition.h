//===- Condition.h - When a variant of a kernel applies ---------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_CONDITION_H
#define FUSE_LIB_SCHEDULE_CONDITION_H

#include "fuse-mlir/Analysis/IndexExpr.h"

namespace mlir::fuse {

/// A fact about sizes that the host checks.
struct Condition {
  enum class Kind {
    AtLeast,
    AtMost,
    Equal,
    MultipleOf,
    /// Like AtMost, with each symbol standing for its magnitude.
    FitsIndex
  };
  IndexExpr value;
  Kind kind;
  int64_t limit;

  bool operator==(const Condition &) const = default;

  bool holdsAt(int64_t size) const {
    if (kind == Kind::MultipleOf)
      return size % limit == 0;
    if (kind == Kind::Equal)
      return size == limit;
    return kind == Kind::AtLeast ? size >= limit : size <= limit;
  }
  bool alwaysHolds() const {
    return value.getConstant() && holdsAt(*value.getConstant());
  }
  bool neverHolds() const {
    return value.getConstant() && !holdsAt(*value.getConstant());
  }
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_CONDITION_H
