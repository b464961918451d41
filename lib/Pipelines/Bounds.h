//===- Bounds.h - What a chip allows a kernel at best -----------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_BOUNDS_H
#define FUSE_LIB_PIPELINES_BOUNDS_H

#include "fuse-mlir/Target/Chip.h"
#include "mlir/IR/BuiltinAttributes.h"

#include <optional>
#include <string>

namespace mlir::fuse {

/// How many blocks a multiprocessor holds at once, and what stops it at that.
/// `warps` and `sharedBytes` are those of a block, `registers` of a thread.
std::string describeOccupancy(const Chip &chip, int64_t warps,
                              int64_t registers, int64_t sharedBytes);

/// The roofline: the time in which the chip can move `bytes` or do the
/// `operations`, whichever is longer. Those are counts by the kind of unit, and
/// may be null. Without `bytes`, the rate. Empty if the chip's peaks are
/// unknown.
std::string describeFloor(const Chip &chip, std::optional<int64_t> bytes,
                          DictionaryAttr operations);

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_BOUNDS_H
