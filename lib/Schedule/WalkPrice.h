//===- WalkPrice.h - What a walk costs under a schedule ---------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_WALKPRICE_H
#define FUSE_LIB_SCHEDULE_WALKPRICE_H

#include "TilePlan.h"

namespace mlir::fuse {

/// In bytes of memory traffic, or infinite if the schedule should not take the
/// walk. `widest` is the widest vector that the kernel could have.
double priceWalk(Schedule schedule, const Trace &trace, const Chip &chip,
                 int64_t widest);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_WALKPRICE_H
