//===- Normalize.cpp - Fewer ways to say the same thing -------------------===//
//
// The clean-up is upstream's, pattern by pattern. Its canonicaliser and its
// folders stay off, because some of them change how values round.
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "../TensorOps.h"
#include "Steps.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::fuse;

static LogicalResult decomposeSoftmax(linalg::SoftmaxOp op,
                                      PatternRewriter &rewriter) {
  if (!isOnTensors(op))
    return rewriter.notifyMatchFailure(op, "works on memrefs");
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(op, *results);
  return results;
}

static LogicalResult lowerPack(linalg::PackOp op, PatternRewriter &rewriter) {
  return linalg::lowerPack(rewriter, op);
}

static LogicalResult lowerUnPack(linalg::UnPackOp op,
                                 PatternRewriter &rewriter) {
  return linalg::lowerUnPack(rewriter, op);
}

/// Bufferization copies what an `scf.while` carries, but not what an `scf.for`
/// does.
static LogicalResult upliftWhile(scf::WhileOp loop, PatternRewriter &rewriter) {
  auto isUsedScalar = [](Value result) {
    return !isa<TensorType>(result.getType()) && !result.use_empty();
  };
  if (!isOnTensors(loop) || llvm::any_of(loop.getResults(), isUsedScalar))
    return rewriter.notifyMatchFailure(loop, "would gain nothing");
  return scf::upliftWhileToForLoop(rewriter, loop);
}

/// From many ops to a few.
static RewritePatternSet getLoweringPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  // `affine.apply` stays, because the index algebra reads it whole.
  RewritePatternSet affine(context);
  populateAffineToStdConversionPatterns(affine);
  for (std::unique_ptr<RewritePattern> &pattern : affine.getNativePatterns())
    if (llvm::is_contained({TypeID::get<affine::AffineMinOp>(),
                            TypeID::get<affine::AffineMaxOp>()},
                           pattern->getRootKind()->getTypeID()))
      patterns.add(std::move(pattern));
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  linalg::populateDecomposeWinogradOpsPatterns(patterns);
  scf::ExecuteRegionOp::getCanonicalizationPatterns(patterns, context);
  patterns.add(decomposeSoftmax).add(lowerPack).add(lowerUnPack);
  populateSpellingPatterns(patterns);
  return patterns;
}

static RewritePatternSet getElementwisePatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  return patterns;
}

/// Removes what is dead, and what branches and loops carry for nothing.
static RewritePatternSet getPruningPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  tensor::populateFoldTensorEmptyPatterns(patterns);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  scf::IfOp::getCanonicalizationPatterns(patterns, context);
  scf::WhileOp::getCanonicalizationPatterns(patterns, context);
  populateIdleValuePatterns(patterns);
  patterns.add(upliftWhile);
  return patterns;
}

/// Ops of other dialects are the embedding compiler's, dead or not.
static bool isOurs(Operation *op) {
  static constexpr StringRef dialects[] = {
      "affine", "arith",      "bufferization", "index",  "linalg",
      "math",   "ml_program", "scf",           "tensor", "ub"};
  return llvm::is_contained(dialects, op->getName().getDialectNamespace());
}

/// A select between whole tensors costs the host nothing.
static bool isElementwiseOnTensors(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (select && select.getCondition().getType().isInteger(1))
    return false;
  return isOurs(op) && OpTrait::hasElementwiseMappableTraits(op) &&
         isOnTensors(op);
}

/// An op that asserts needs a result, even a dead one, to be given a kernel.
static bool mayBePruned(Operation *op) {
  return isOurs(op) && (!isa<linalg::LinalgOp>(op) || isMemoryEffectFree(op));
}

static void apply(func::FuncOp function,
                  const FrozenRewritePatternSet &patterns,
                  function_ref<bool(Operation *)> selects) {
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) {
    if (selects(op))
      ops.push_back(op);
  });
  // What no pattern could lower is reported with the leftovers.
  std::ignore = applyOpPatternsGreedily(
      ops, patterns,
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .enableFolding(false)
          .enableConstantCSE(false));
}

LogicalResult fuse::normalize(ModuleOp module) {
  FailureOr<SmallVector<func::FuncOp>> functions = inlineCalls(module);
  if (failed(functions))
    return failure();
  MLIRContext *context = module.getContext();
  FrozenRewritePatternSet lowering(getLoweringPatterns(context));
  FrozenRewritePatternSet elementwise(getElementwisePatterns(context));
  FrozenRewritePatternSet pruning(getPruningPatterns(context));
  for (func::FuncOp function : *functions) {
    apply(function, lowering, isOurs);
    apply(function, elementwise, isElementwiseOnTensors);
    widenIntegers(function);
    unboxControls(function);
    IRRewriter rewriter(context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    apply(function, pruning, mayBePruned);
    if (failed(predicateControlFlow(function)))
      return failure();
    boxDeviceScalars(function);
  }
  return success();
}
