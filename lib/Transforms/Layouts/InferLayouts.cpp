//===- InferLayouts.cpp - Analyse, solve, then rewrite --------------------===//

#include "fuse-mlir/Transforms/Layouts/Passes.h"

#include "ApplyLayouts.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_INFERLAYOUTSPASS
#include "fuse-mlir/Transforms/Layouts/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

static void remarkOnGreedyChoices(const LayoutGraph &graph,
                                  const Solution &solution) {
  InFlightDiagnostic remark =
      emitRemark(graph.nodes[solution.greedy.front()].rule.op->getLoc())
      << "too many layouts depend on each other here to solve exactly, so "
      << solution.greedy.size() << " were chosen greedily";
  remark.attachNote() << "the result costs " << solution.cost
                      << ", and the best at least " << solution.lowerBound
                      << "; pin some layouts, or raise max-table-size";
}

static LogicalResult inferLayouts(Operation *scope, int64_t numWarps,
                                  int64_t maxTableSize) {
  FailureOr<LayoutGraph> graph = LayoutGraph::build(scope, numWarps);
  if (failed(graph))
    return failure();
  Solution solution =
      solveAssignment(graph->getProblem(), graph->pool, maxTableSize);
  if (solution.cost > solution.lowerBound)
    remarkOnGreedyChoices(*graph, solution);
  applyLayouts(*graph, solution.values);
  return success();
}

namespace {
struct InferLayouts final : fuse::impl::InferLayoutsPassBase<InferLayouts> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerLayoutRules(registry);
  }

  void runOnOperation() override {
    getOperation()->walk<WalkOrder::PreOrder>([&](TileKernelOp kernel) {
      if (failed(inferLayouts(kernel, kernel.getWarps(), maxTableSize)))
        signalPassFailure();
      for (auto specialized : kernel.getOps<WarpSpecializeOp>())
        for (auto scope : specialized.getOps<WarpScopeOp>())
          if (failed(inferLayouts(scope, scope.getWarps(), maxTableSize)))
            signalPassFailure();
      return WalkResult::skip();
    });
  }
};
} // namespace

void fuse::buildLayoutPipeline(OpPassManager &pm, bool remarks) {
  pm.addPass(createInferLayoutsPass());
  pm.addPass(createInsertLayoutCastsPass({remarks}));
}
