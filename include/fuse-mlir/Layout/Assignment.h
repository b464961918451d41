//===- Assignment.h - The cheapest layouts for a graph of ops ---*- C++ -*-===//
//
// Each node of the graph has options, and each option has a cost and gives the
// node's operands and results a layout. A value costs nothing where it is used
// in the layout in which it is made. Its cast to one further layout is paid
// once, however many uses share it, and any other cast is paid for each use.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_ASSIGNMENT_H
#define FUSE_LAYOUT_ASSIGNMENT_H

#include "fuse-mlir/Layout/Layout.h"
#include "fuse-mlir/Layout/Solver.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace mlir::fuse {

using LayoutId = unsigned;

/// Numbers layouts. Those with the same owners get one number, and the first of
/// them stands for all.
class LayoutPool {
public:
  LayoutId add(const Layout &layout);
  const Layout &operator[](LayoutId id) const { return layouts[id]; }

  /// Zero only from a layout to itself: no cast is better than a free one.
  Cost getCastCost(LayoutId from, LayoutId to, int64_t elementBits);

private:
  std::deque<Layout> layouts;
  llvm::DenseMap<llvm::hash_code, llvm::SmallVector<LayoutId, 1>> byHash;
  llvm::DenseMap<std::tuple<LayoutId, LayoutId, int64_t>, Cost> castCosts;
};

struct AssignmentProblem {
  /// An operand or a result, with its layout in each option of its node.
  struct End {
    unsigned node;
    llvm::SmallVector<LayoutId, 4> layouts;

    bool operator==(const End &) const = default;
  };
  struct Value {
    End definition;
    llvm::SmallVector<End, 2> uses;
    int64_t elementBits;
    /// How often the value is made, which is how often its casts run.
    int64_t frequency;
  };

  /// For each node, the cost of each option.
  std::vector<llvm::SmallVector<Cost, 4>> nodes;
  std::vector<Value> values;
};

/// The option of each node. Entries of `greedy` are nodes too.
Solution solveAssignment(const AssignmentProblem &problem, LayoutPool &pool,
                         int64_t maxTableSize = kDefaultMaxTableSize);

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_ASSIGNMENT_H
