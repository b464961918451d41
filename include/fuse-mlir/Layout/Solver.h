//===- Solver.h - The minimum of a sum of small tables ----------*- C++ -*-===//
//
// Variable elimination: the tables that mention a variable are replaced by one
// table, over their other variables, of the least cost that it can reach. Going
// backwards then gives each variable its value. The graphs of programs are
// nearly trees, so the tables stay small and the time is linear.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_SOLVER_H
#define FUSE_LAYOUT_SOLVER_H

#include "fuse-mlir/Layout/Cost.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace mlir::fuse {

inline constexpr int64_t kDefaultMaxTableSize = int64_t{1} << 18;

struct Solution {
  /// The value of each variable. Of equally good ones, the lowest.
  std::vector<unsigned> values;
  Cost cost = 0;
  /// No assignment costs less. Equal to `cost` unless `greedy` has entries.
  Cost lowerBound = 0;
  /// The variables whose table would have been too large. Each was chosen
  /// greedily, from estimates of what its values cost elsewhere.
  llvm::SmallVector<unsigned> greedy;
};

class Solver {
public:
  /// Adds a variable with the values 0 to `numValues - 1`.
  unsigned addVariable(unsigned numValues);

  /// Adds a term to the sum. `getCost` receives a value for each of
  /// `variables`, which may repeat.
  void addTerm(llvm::ArrayRef<unsigned> variables,
               llvm::function_ref<Cost(llvm::ArrayRef<unsigned>)> getCost);

  Solution solve(int64_t maxTableSize = kDefaultMaxTableSize) &&;

  /// Costs for all values of distinct variables, the first one fastest.
  struct Table {
    llvm::SmallVector<unsigned, 4> variables;
    llvm::SmallVector<Cost, 0> costs;
  };

private:
  std::vector<unsigned> sizes;
  std::vector<Table> tables;
  Cost constant = 0;
};

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_SOLVER_H
