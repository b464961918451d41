//===- PlanRunner.h - Runs the plan of a cast on plain arrays ---*- C++ -*-===//

#ifndef FUSE_TEST_LAYOUT_PLANRUNNER_H
#define FUSE_TEST_LAYOUT_PLANRUNNER_H

#include "fuse-mlir/Layout/CastPlan.h"

#include <string>

namespace mlir::fuse {

/// What running a plan showed. Each element's value is its own number.
struct PlanRun {
  /// The first thing that went wrong, or nothing if every slot of every thread
  /// ended up with its element.
  std::string fault;
  /// For one thread.
  int64_t selects = 0;
  int64_t shuffles = 0;
  /// Wavefronts beyond the fewest that the width allows, over all warps.
  int64_t bankConflicts = 0;
};

PlanRun runPlan(const ExchangePlan &plan, const Layout &from, const Layout &to);
PlanRun runPlan(const SharedPlan &plan, const Layout &from, const Layout &to,
                int64_t elementBits);

} // namespace mlir::fuse

#endif // FUSE_TEST_LAYOUT_PLANRUNNER_H
