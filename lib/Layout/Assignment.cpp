//===- Assignment.cpp - Casts as terms for the solver ---------------------===//
//
// A term over all uses of a value would be exponential in their number. A value
// with many uses therefore gets a variable of its own, the layout that they
// share, and each use depends only on that and on the definition.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Assignment.h"

#include "fuse-mlir/Layout/CastPlan.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mlir::fuse;

LayoutId LayoutPool::add(const Layout &layout) {
  SmallVector<LayoutId, 1> &ids = byHash[layout.hashOwners()];
  for (LayoutId id : ids)
    if (layouts[id].hasSameOwners(layout))
      return id;
  layouts.push_back(layout);
  return ids.emplace_back(layouts.size() - 1);
}

Cost LayoutPool::getCastCost(LayoutId from, LayoutId to, int64_t elementBits) {
  if (from == to)
    return 0;
  auto [entry, isNew] = castCosts.try_emplace({from, to, elementBits});
  if (isNew)
    entry->second =
        1 + estimateCast(layouts[from], layouts[to], elementBits).cost;
  return entry->second;
}

namespace {
using End = AssignmentProblem::End;

/// What one value costs to cast, from each option of its definition to each
/// layout in which it may be wanted.
class CastCosts {
public:
  CastCosts(const AssignmentProblem::Value &value, LayoutPool &pool) {
    for (const End &use : value.uses) {
      SmallVector<unsigned, 4> &indices = wantedBy.emplace_back();
      for (LayoutId layout : use.layouts) {
        indices.push_back(find(wanted, layout) - wanted.begin());
        if (indices.back() == wanted.size())
          wanted.push_back(layout);
      }
    }
    for (LayoutId made : value.definition.layouts)
      for (LayoutId layout : wanted)
        costs.push_back(
            repeatCost(pool.getCastCost(made, layout, value.elementBits),
                       value.frequency));
  }

  unsigned getNumWanted() const { return wanted.size(); }
  unsigned getWanted(size_t use, unsigned option) const {
    return wantedBy[use][option];
  }
  Cost get(unsigned option, unsigned layout) const {
    return costs[option * wanted.size() + layout];
  }

  /// The cost of a use, given that the value is also available as `shared`.
  Cost get(unsigned option, unsigned layout, unsigned shared) const {
    return layout == shared ? 0 : get(option, layout);
  }

private:
  SmallVector<LayoutId, 8> wanted;
  SmallVector<SmallVector<unsigned, 4>, 2> wantedBy;
  SmallVector<Cost, 64> costs;
};
} // namespace

/// Adds the terms for one value, and returns whether they took a variable.
static bool addCasts(Solver &solver, const AssignmentProblem::Value &value,
                     LayoutPool &pool) {
  CastCosts costs(value, pool);
  unsigned made = value.definition.node;
  ArrayRef<End> uses = value.uses;
  if (uses.size() <= 2) {
    // The first use's layout is as good a choice of the shared one as any.
    solver.addTerm({made, uses.front().node, uses.back().node},
                   [&](ArrayRef<unsigned> options) {
                     unsigned first = costs.getWanted(0, options[1]);
                     unsigned last =
                         costs.getWanted(uses.size() - 1, options[2]);
                     return costs.get(options[0], first) +
                            costs.get(options[0], last, first);
                   });
    return false;
  }

  unsigned shared = solver.addVariable(costs.getNumWanted());
  solver.addTerm({made, shared}, [&](ArrayRef<unsigned> options) {
    return costs.get(options[0], options[1]);
  });
  for (size_t use = 0; use < uses.size(); ++use)
    solver.addTerm(
        {made, uses[use].node, shared}, [&](ArrayRef<unsigned> options) {
          return costs.get(options[0], costs.getWanted(use, options[1]),
                           options[2]);
        });
  return true;
}

Solution mlir::fuse::solveAssignment(const AssignmentProblem &problem,
                                     LayoutPool &pool, int64_t maxTableSize) {
  Solver solver;
  // The node to blame for each variable.
  std::vector<unsigned> owners;
  for (ArrayRef<Cost> costs : problem.nodes) {
    owners.push_back(solver.addVariable(costs.size()));
    solver.addTerm(owners.back(),
                   [&](ArrayRef<unsigned> option) { return costs[option[0]]; });
  }
  for (const AssignmentProblem::Value &value : problem.values)
    if (!value.uses.empty() && addCasts(solver, value, pool))
      owners.push_back(value.definition.node);

  Solution solution = std::move(solver).solve(maxTableSize);
  solution.values.resize(problem.nodes.size());
  for (unsigned &variable : solution.greedy)
    variable = owners[variable];
  return solution;
}
