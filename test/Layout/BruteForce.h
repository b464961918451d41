//===- BruteForce.h - The cheapest assignment, by trying all ----*- C++ -*-===//

#ifndef FUSE_TEST_LAYOUT_BRUTEFORCE_H
#define FUSE_TEST_LAYOUT_BRUTEFORCE_H

#include "fuse-mlir/Layout/Assignment.h"

#include "llvm/ADT/STLExtras.h"

namespace mlir::fuse {

/// Prices assignments straight from the definition of the problem.
class BruteForce {
public:
  BruteForce(const AssignmentProblem &problem, LayoutPool &pool)
      : problem(problem), pool(pool), completed(problem.nodes.size()) {
    for (const AssignmentProblem::Value &value : problem.values) {
      unsigned last = value.definition.node;
      for (const AssignmentProblem::End &use : value.uses)
        last = std::max(last, use.node);
      completed[last].push_back(&value);
    }
  }

  Cost getCost(llvm::ArrayRef<unsigned> options) {
    Cost cost = 0;
    for (size_t node = 0; node < options.size(); ++node)
      cost += getShare(node, options);
    return cost;
  }

  Cost findMinimum() {
    Cost floor = 0;
    for (llvm::ArrayRef<Cost> costs : problem.nodes)
      floor += *llvm::min_element(costs);
    std::vector<unsigned> options(problem.nodes.size());
    search(0, floor, options);
    return minimum;
  }

private:
  /// Every use pays for a cast, except that those of one layout share theirs.
  Cost getCasts(const AssignmentProblem::Value &value,
                llvm::ArrayRef<unsigned> options) {
    auto getLayout = [&](const AssignmentProblem::End &end) {
      return end.layouts[options[end.node]];
    };
    Cost total = 0, saved = 0;
    for (const AssignmentProblem::End &use : value.uses) {
      Cost cast = pool.getCastCost(getLayout(value.definition), getLayout(use),
                                   value.elementBits);
      int64_t sharers = llvm::count_if(value.uses, [&](const auto &other) {
        return getLayout(other) == getLayout(use);
      });
      total += cast;
      saved = std::max(saved, (sharers - 1) * cast);
    }
    return (total - saved) * value.frequency;
  }

  /// The cost that is settled once `node` and those before it have an option.
  Cost getShare(size_t node, llvm::ArrayRef<unsigned> options) {
    Cost cost = problem.nodes[node][options[node]];
    for (const AssignmentProblem::Value *value : completed[node])
      cost += getCasts(*value, options);
    return cost;
  }

  /// `least` is what any completion costs at least, so a branch that has
  /// reached the minimum holds nothing better.
  void search(size_t node, Cost least, std::vector<unsigned> &options) {
    if (least >= minimum)
      return;
    if (node == options.size()) {
      minimum = least;
      return;
    }
    least -= *llvm::min_element(problem.nodes[node]);
    for (options[node] = 0; options[node] < problem.nodes[node].size();
         ++options[node])
      search(node + 1, least + getShare(node, options), options);
  }

  const AssignmentProblem &problem;
  LayoutPool &pool;
  std::vector<std::vector<const AssignmentProblem::Value *>> completed;
  Cost minimum = std::numeric_limits<Cost>::max();
};

} // namespace mlir::fuse

#endif // FUSE_TEST_LAYOUT_BRUTEFORCE_H
