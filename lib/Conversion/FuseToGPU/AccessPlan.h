//===- AccessPlan.h - Moving all of a thread's slots ------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_ACCESSPLAN_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_ACCESSPLAN_H

#include "Buffer.h"
#include "MemoryInstructions.h"
#include "fuse-mlir/Layout/Cost.h"

namespace mlir::fuse {

/// Elements that are consecutive in memory and aligned to their total size.
struct Run {
  /// From the buffer's first element, in elements.
  Index distance;
  SmallVector<int64_t> slots;
  /// Whether all of the run is to be touched; null for always.
  Value whole;
  /// If set and false, none of it is.
  Value gate = nullptr;
};

/// How a thread's slots map to memory.
struct AccessPlan {
  SmallVector<Run> runs;
  /// The type of the distances.
  Type distanceType;
  /// Whether they are exact wherever a run is on, not only modulo their type.
  bool isExact = false;
  /// Builds the predicate of one slot, apart from its run's gate. Only for runs
  /// that may be partly on.
  std::function<Value(ThreadBuilder &, int64_t slot)> buildMask = nullptr;
  /// With that, in a window: how many elements are on from a run's start.
  std::function<Value(ThreadBuilder &, const Run &)> buildCount = nullptr;
};

/// Groups the slots into runs along `dim`, of at most `alignment` bytes. Their
/// distances and predicates are left to fill in.
SmallVector<Run> findRuns(const Layout &layout, Type element,
                          std::optional<int64_t> dim, int64_t alignment);

/// The address of each run.
SmallVector<Address> getAddresses(ThreadBuilder &builder, const Buffer &buffer,
                                  const AccessPlan &plan);

/// Reads all slots. Those that are off get `fill`; if that is null, any value.
Slots loadRuns(ThreadBuilder &builder, const Buffer &buffer,
               const AccessPlan &plan, Value fill, bool readOnly);

/// Writes the slots that are on, in the threads where `enabled`, if not null.
void storeRuns(ThreadBuilder &builder, const Buffer &buffer,
               const AccessPlan &plan, ValueRange slots, Value enabled);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_ACCESSPLAN_H
