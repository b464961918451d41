//===- OddRows.h - Walks for rows that start anywhere -----------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_ODDROWS_H
#define FUSE_LIB_SCHEDULE_ODDROWS_H

#include "Condition.h"
#include "TilePlan.h"

namespace mlir::fuse {

/// Where the rows of the largest access along the inner axis start, or null.
IndexExpr findRowStart(KernelModel &model, const Walk &walk);

/// `base` in pieces, if its largest access is contiguous within those only, and
/// they are not aligned to `width`.
std::optional<Walk> findPieces(KernelModel &model, const Walk &base,
                               int64_t width);

/// The ways to reduce the columns of `base` in strips. There are none if its
/// rows are aligned to `width` as they are.
SmallVector<Strips, 1> findStrips(KernelModel &model, const Walk &base,
                                  int64_t width);

/// How long rows and columns must be for the trace's strips or pieces.
SmallVector<Condition> getLengthConditions(const Trace &trace);

/// The flat walk of a Serial schedule, with the slow dimensions as a batch, if
/// its loads are so narrow that an address for each would be most of the work.
std::optional<Walk> findBatches(KernelModel &model, const Walk &flat,
                                const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_ODDROWS_H
