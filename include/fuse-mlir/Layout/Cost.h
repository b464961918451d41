//===- Cost.h - The unit in which layouts are compared ----------*- C++ -*-===//
//
// A cost is the time that one warp takes from its multiprocessor, in issue
// slots. The weights follow the rates of the units (four instructions, but one
// pass over the 32 banks, per cycle) and are not fitted to measurements. They
// only have to rank alternatives.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_COST_H
#define FUSE_LAYOUT_COST_H

#include <algorithm>
#include <cstdint>

namespace mlir::fuse {

/// The most bytes that one instruction moves for a thread.
inline constexpr int64_t kMaxAccessBytes = 16;

using Cost = int64_t;

inline constexpr Cost kInstructionCost = 1;
/// One pass over the banks of shared memory or of the L1 cache.
inline constexpr Cost kWavefrontCost = 4;
inline constexpr Cost kShuffleCost = kInstructionCost + kWavefrontCost;
inline constexpr Cost kBarrierCost = 40;
/// 32 bytes to or from global memory.
inline constexpr Cost kSectorCost = 8;

/// `cost` paid `times` times, capped so that sums cannot overflow.
inline Cost repeatCost(Cost cost, int64_t times) {
  constexpr Cost kMaxCost = Cost{1} << 40;
  return cost > kMaxCost / std::max<int64_t>(times, 1) ? kMaxCost
                                                       : cost * times;
}

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_COST_H
