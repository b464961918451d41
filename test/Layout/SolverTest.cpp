//===- SolverTest.cpp - The solver against brute force --------------------===//

#include "BruteForce.h"
#include "Samples.h"

#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace mlir::fuse;

namespace {
/// Random graphs, with cycles and with values that have many uses.
class Assignment : public testing::Test {
protected:
  Assignment() {
    Random random(0);
    while (pool.add(getRandomLayout(random, {32, 32}, 2)) + 1 < kNumLayouts)
      continue;
  }

  static AssignmentProblem draw(uint64_t seed) {
    Random random(seed);
    AssignmentProblem problem;
    problem.nodes.resize(2 + random.below(8));
    for (SmallVector<Cost, 4> &costs : problem.nodes)
      for (int64_t options = 1 + random.below(4); options > 0; --options)
        costs.push_back(random.below(400));
    auto drawEnd = [&] {
      AssignmentProblem::End end{unsigned(random.below(problem.nodes.size())),
                                 {}};
      while (end.layouts.size() < problem.nodes[end.node].size())
        end.layouts.push_back(random.below(kNumLayouts));
      return end;
    };
    problem.values.resize(1 + random.below(problem.nodes.size() + 2));
    for (AssignmentProblem::Value &value : problem.values) {
      value = {
          drawEnd(), {}, random.pick({8, 16, 32, 64}), random.pick({1, 1, 16})};
      for (int64_t uses = random.pick({0, 1, 1, 1, 2, 2, 3, 5}); uses > 0;
           --uses)
        value.uses.push_back(drawEnd());
    }
    return problem;
  }

  static constexpr unsigned kNumLayouts = 4;
  LayoutPool pool;
};
} // namespace

TEST_F(Assignment, EqualsBruteForce) {
  for (uint64_t seed : seq(5000)) {
    SCOPED_TRACE(seed);
    AssignmentProblem problem = draw(seed);
    Solution solution =
        solveAssignment(problem, pool, /*maxTableSize=*/1 << 24);
    BruteForce reference(problem, pool);
    ASSERT_TRUE(solution.greedy.empty());
    ASSERT_EQ(solution.cost, reference.findMinimum());
    ASSERT_EQ(solution.cost, reference.getCost(solution.values));
    ASSERT_EQ(solution.cost, solution.lowerBound);
  }
}

TEST_F(Assignment, PastTheCapItsBoundsHold) {
  int numGreedy = 0;
  for (uint64_t seed : seq(1000)) {
    SCOPED_TRACE(seed);
    AssignmentProblem problem = draw(seed);
    Solution solution = solveAssignment(problem, pool, /*maxTableSize=*/16);
    BruteForce reference(problem, pool);
    Cost minimum = reference.findMinimum();
    ASSERT_LE(solution.lowerBound, minimum);
    ASSERT_LE(reference.getCost(solution.values), solution.cost);
    if (solution.greedy.empty())
      ASSERT_EQ(solution.cost, minimum);
    numGreedy += !solution.greedy.empty();
  }
  EXPECT_GT(numGreedy, 100);
}

TEST(Solver, ADenseGraphStillAgreesOnTheCheapValue) {
  // Every pair wants to be equal, and only one variable has a preference.
  constexpr unsigned kNumVariables = 40;
  Solver solver;
  for (unsigned variable : seq(kNumVariables)) {
    solver.addVariable(4);
    for (unsigned other : seq(variable))
      solver.addTerm({variable, other}, [](ArrayRef<unsigned> values) {
        return values[0] == values[1] ? 0 : 10;
      });
  }
  solver.addTerm({kNumVariables / 2}, [](ArrayRef<unsigned> value) {
    return value[0] == 2 ? 0 : 5;
  });
  Solution solution = std::move(solver).solve();
  EXPECT_FALSE(solution.greedy.empty());
  EXPECT_EQ(solution.values, std::vector<unsigned>(kNumVariables, 2));
}

TEST(Solver, TiesGoToTheLowestValue) {
  Solver solver;
  solver.addTerm(
      {solver.addVariable(3), solver.addVariable(3)},
      [](ArrayRef<unsigned> values) { return values[0] != values[1]; });
  EXPECT_EQ(std::move(solver).solve().values, std::vector<unsigned>(2, 0));
}
