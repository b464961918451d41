//===- InferenceTest.cpp - Inference on seeded random kernels -------------===//

#include "Layout/BruteForce.h"
#include "RandomKernel.h"

#include "fuse-mlir/Analysis/Layouts/LayoutGraph.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Transforms/Layouts/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
class Inference : public testing::Test {
protected:
  Inference() {
    DialectRegistry registry;
    registerLayoutRules(registry);
    context.appendDialectRegistry(registry);
  }

  /// Runs one pass, and the verifier after it.
  bool run(ModuleOp module, std::unique_ptr<Pass> pass) {
    PassManager pm(&context);
    pm.addPass(std::move(pass));
    return succeeded(pm.run(module));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};
} // namespace

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().assumeVerified());
  return text;
}

/// The results that are tiles, with their types.
static SmallVector<std::pair<Value, RankedTensorType>>
getTiles(ModuleOp module) {
  SmallVector<std::pair<Value, RankedTensorType>> tiles;
  module.walk([&](Operation *op) {
    for (Value result : op->getResults())
      if (auto type = dyn_cast<RankedTensorType>(result.getType()))
        tiles.emplace_back(result, type);
  });
  return tiles;
}

TEST_F(Inference, ReachesTheMinimumOfTheCostModel) {
  int numWithCasts = 0;
  for (uint64_t seed : llvm::seq(2000)) {
    SCOPED_TRACE(seed);
    auto module = makeRandomKernel(context, {seed, int64_t(3 + seed % 8)});
    FailureOr<LayoutGraph> graph = LayoutGraph::build(&module->front(), 4);
    ASSERT_TRUE(succeeded(graph));
    AssignmentProblem problem = graph->getProblem();
    Solution solution = solveAssignment(problem, graph->pool);
    BruteForce reference(problem, graph->pool);
    ASSERT_EQ(reference.getCost(solution.values), reference.findMinimum());

    Cost withoutCasts = 0;
    for (auto [costs, option] : llvm::zip_equal(problem.nodes, solution.values))
      withoutCasts += costs[option];
    numWithCasts += withoutCasts < solution.cost;
  }
  EXPECT_GT(numWithCasts, 1000);
}

TEST_F(Inference, GivesEveryTileALayoutAndKeepsPins) {
  for (uint64_t seed : llvm::seq(200)) {
    SCOPED_TRACE(seed);
    auto module = makeRandomKernel(context, {seed, 40});
    auto pins = llvm::filter_to_vector(getTiles(*module), [](auto tile) {
      return tile.second.getEncoding() != nullptr;
    });
    // Every other kernel is solved mostly by greedy choices.
    ASSERT_TRUE(run(*module, createInferLayoutsPass({seed % 2 ? 1U : 4096U})));
    for (auto [value, type] : pins)
      ASSERT_EQ(value.getType(), type);
    for (auto [value, type] : getTiles(*module))
      ASSERT_TRUE(type.getEncoding());
    ASSERT_TRUE(run(*module, createInsertLayoutCastsPass()));

    // If any op disagreed with its operands, a second run would repair it.
    std::string once = print(*module);
    ASSERT_TRUE(run(*module, createInferLayoutsPass()));
    ASSERT_EQ(print(*module), once);
  }
}
