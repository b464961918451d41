//===- Branches.cpp - From scf to branches, in linear time ----------------===//
//
// Each op splits its block and moves all that follows it. Upstream's drivers go
// forwards, which is quadratic in a model with a branch in every layer.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Conversion/Host/Branches.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;

void fuse::lowerToBranches(Operation *root,
                           function_ref<bool(Operation *)> selects) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    if (selects(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  RewritePatternSet patterns(root->getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(root->getContext());
  for (Operation *op : ops)
    std::ignore = applicator.matchAndRewrite(op, rewriter);
}
