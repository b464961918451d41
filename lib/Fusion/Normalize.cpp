//===- Normalize.cpp - Fewer ways to say the same thing -------------------===//
//
// Patterns run only on the ops that need them, and nothing is folded: some of
// upstream's folds change how values round.
//
//===----------------------------------------------------------------------===//

#include "Normalize.h"

#include "TensorOps.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace mlir::fuse;

/// Inlining doubles at each level if every function calls the next twice.
static constexpr size_t maxInlinedOps = 1 << 22;

static bool isOnTensors(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>);
}

static bool isInsideTensorOp(Operation *op) {
  while ((op = op->getParentOp()))
    if (isTensorWork(op))
      return true;
  return false;
}

static bool isElementwiseOnTensors(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (select && select.getCondition().getType().isInteger(1))
    return false;
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         OpTrait::hasElementwiseMappableTraits(op) && isOnTensors(op);
}

static void decompose(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  if (auto aggregate = dyn_cast<linalg::AggregatedOpInterface>(op)) {
    if (auto results = aggregate.decomposeOperation(rewriter);
        succeeded(results))
      rewriter.replaceOp(op, *results);
  } else if (auto pack = dyn_cast<linalg::PackOp>(op)) {
    // What upstream cannot lower stays, and is reported with the leftovers.
    (void)linalg::lowerPack(rewriter, pack);
  } else if (auto unpack = dyn_cast<linalg::UnPackOp>(op)) {
    (void)linalg::lowerUnPack(rewriter, unpack);
  }
}

/// Turns `affine.min` and `affine.max` into `arith`.
static void expandExtremum(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  auto values = affine::expandAffineMap(
      rewriter, op->getLoc(),
      cast<AffineMapAttr>(op->getAttr("map")).getValue(), op->getOperands());
  if (!values)
    return;
  Value result = values->front();
  for (Value value : llvm::drop_begin(*values))
    result =
        isa<affine::AffineMinOp>(op)
            ? Value(
                  arith::MinSIOp::create(rewriter, op->getLoc(), result, value))
            : arith::MaxSIOp::create(rewriter, op->getLoc(), result, value);
  rewriter.replaceOp(op, result);
}

/// Frontends keep sizes in small tensors, which the host could not read.
static void foldListedSize(RewriterBase &rewriter, tensor::ExtractOp extract) {
  SmallVector<Value> folded;
  rewriter.setInsertionPoint(extract);
  if (extract.getType().isIntOrIndex() &&
      succeeded(rewriter.tryFold(extract, folded)) && !folded.empty())
    rewriter.replaceOp(extract, folded);
}

static void listConstantShape(RewriterBase &rewriter,
                              tensor::ReshapeOp reshape) {
  DenseIntElementsAttr shape;
  if (!matchPattern(reshape.getShape(), m_Constant(&shape)))
    return;
  ImplicitLocOpBuilder builder(reshape.getLoc(), reshape);
  auto sizes = llvm::map_to_vector(
      shape.getValues<IntegerAttr>(), [&](IntegerAttr size) -> Value {
        return arith::ConstantOp::create(builder, size);
      });
  Value list = tensor::FromElementsOp::create(builder, shape.getType(), sizes);
  rewriter.modifyOpInPlace(reshape,
                           [&] { reshape.getShapeMutable().assign(list); });
}

static bool isReadFromTensor(Value scalar) {
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  options.filter = std::not_fn(isOnTensors);
  SetVector<Operation *> slice;
  return succeeded(getBackwardSlice(scalar, &slice, options)) &&
         llvm::any_of(slice, llvm::IsaPred<tensor::ExtractOp>);
}

/// The host cannot choose by a condition that is on the device.
static void spreadCondition(arith::SelectOp select) {
  auto type = dyn_cast<RankedTensorType>(select.getType());
  Value condition = select.getCondition();
  if (!type || !type.hasStaticShape() || !condition.getType().isInteger(1) ||
      !isReadFromTensor(condition))
    return;
  ImplicitLocOpBuilder builder(select.getLoc(), select);
  select.getConditionMutable().assign(tensor::SplatOp::create(
      builder, condition, type.clone(condition.getType())));
}

/// Whether `op` is defined, and ends, whatever the values of its operands.
static bool isHarmless(Operation *op) {
  auto isStatic = [](Type type) {
    auto tensor = dyn_cast<TensorType>(type);
    return !tensor || tensor.hasStaticShape();
  };
  auto isFixed = [](Value operand) {
    return !operand.getType().isIndex() || matchPattern(operand, m_Constant());
  };
  if (!llvm::all_of(op->getOperandTypes(), isStatic) ||
      !llvm::all_of(op->getResultTypes(), isStatic) ||
      isa<LoopLikeOpInterface>(op))
    return false;
  if (isa_and_present<tensor::TensorDialect>(op->getDialect()))
    return isa<tensor::YieldOp>(op) ||
           (isPure(op) && llvm::all_of(op->getOperands(), isFixed));
  // Upstream does not look at the divisor of these.
  APInt divisor;
  if (isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op))
    return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
           divisor.isStrictlyPositive();
  return isa<linalg::LinalgOp, linalg::SoftmaxOp, scf::IfOp>(op)
             ? isMemoryEffectFree(op)
             : isPure(op);
}

/// Nor can the host branch on such a condition, so both sides run.
static void runBothSides(scf::IfOp branch) {
  if (!isOnTensors(branch) || !isReadFromTensor(branch.getCondition()) ||
      branch
          ->walk(
              [](Operation *op) { return WalkResult(success(isHarmless(op))); })
          .wasInterrupted())
    return;
  IRRewriter rewriter(branch);
  scf::YieldOp ifTrue = branch.thenYield();
  scf::YieldOp ifFalse = branch.elseYield();
  rewriter.inlineBlockBefore(branch.thenBlock(), branch);
  rewriter.inlineBlockBefore(branch.elseBlock(), branch);
  SmallVector<Value> choices;
  for (auto [a, b] :
       llvm::zip_equal(ifTrue.getOperands(), ifFalse.getOperands()))
    choices.push_back(arith::SelectOp::create(rewriter, branch.getLoc(),
                                              branch.getCondition(), a, b));
  rewriter.eraseOp(ifTrue);
  rewriter.eraseOp(ifFalse);
  rewriter.replaceOp(branch, choices);
}

static void rewriteOps(func::FuncOp function,
                       const FrozenRewritePatternSet &patterns) {
  IRRewriter rewriter(function.getContext());
  SmallVector<Operation *> matched;
  function.walk(runBothSides);
  function.walk([&](Operation *op) {
    if (auto select = dyn_cast<arith::SelectOp>(op))
      spreadCondition(select);
    if (isElementwiseOnTensors(op) ||
        isa<affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>(
            op))
      matched.push_back(op);
    else if (isa<affine::AffineMinOp, affine::AffineMaxOp>(op))
      expandExtremum(rewriter, op);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      foldListedSize(rewriter, extract);
    else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
      listConstantShape(rewriter, reshape);
    else if (isOnTensors(op))
      decompose(rewriter, op);
  });
  (void)applyOpPatternsGreedily(
      matched, patterns,
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingOps)
          .enableFolding(false)
          .enableConstantCSE(false));
}

static bool worksOnTensors(func::FuncOp function) {
  return function
      .walk([](Operation *op) {
        return isTensorWork(op) || isa<LaunchOp>(op) ||
                       isElementwiseOnTensors(op) ||
                       isa<linalg::AggregatedOpInterface, linalg::PackOp,
                           linalg::UnPackOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// A function of the embedding compiler, which only calls ours, keeps its
/// calls.
static bool isForeign(func::FuncOp function) {
  static constexpr StringRef known[] = {"affine", "arith",  "cf",   "func",
                                        "index",  "linalg", "math", "memref",
                                        "scf",    "tensor", "ub"};
  WalkResult walk = function.walk([](Operation *op) -> WalkResult {
    return success(
        llvm::is_contained(known, op->getName().getDialectNamespace()));
  });
  return walk.wasInterrupted() && !worksOnTensors(function);
}

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp module) : module(module), symbols(module) {}

  /// Callees go first, so their own calls are gone by now.
  LogicalResult inlineInto(func::FuncOp function);
  void eraseSpentCallees();

private:
  ModuleOp module;
  SymbolTable symbols;
  /// For each finished function, whether it works on tensors.
  DenseMap<Operation *, bool> finished;
  SetVector<func::FuncOp> inlined;
  size_t cloned = 0;
};
} // namespace

LogicalResult Inliner::inlineInto(func::FuncOp function) {
  if (isForeign(function))
    return success();
  WalkResult result = function.walk([&](func::CallOp call) -> WalkResult {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!finished.contains(callee) || !callee.getBody().hasOneBlock() ||
        !(finished[callee] || isInsideTensorOp(call)))
      return success();
    cloned += callee.front().getOperations().size();
    if (cloned > maxInlinedOps)
      return emitError(call.getLoc())
             << "inlining calls makes more than " << maxInlinedOps << " ops";
    IRMapping values;
    values.map(callee.getArguments(), call.getOperands());
    OpBuilder builder(call);
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, values);
    for (auto [old, returned] : llvm::zip_equal(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      old.replaceAllUsesWith(values.lookup(returned));
    call.erase();
    inlined.insert(callee);
    return success();
  });
  finished[function] = worksOnTensors(function);
  return failure(result.wasInterrupted());
}

void Inliner::eraseSpentCallees() {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (func::FuncOp callee : inlined)
    if (callee.isPrivate() && users.useEmpty(callee))
      callee.erase();
}

LogicalResult fuse::normalize(ModuleOp module) {
  Inliner inliner(module);
  const CallGraph calls(module);
  for (auto cycle = llvm::scc_begin(&calls); !cycle.isAtEnd(); ++cycle) {
    if (cycle.hasCycle() || cycle->front()->isExternal())
      continue;
    auto function = dyn_cast<func::FuncOp>(
        cycle->front()->getCallableRegion()->getParentOp());
    if (function && function->getParentOp() == module &&
        failed(inliner.inlineInto(function)))
      return failure();
  }
  inliner.eraseSpentCallees();

  RewritePatternSet patterns(module.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsAsAffinePatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (worksOnTensors(function))
      rewriteOps(function, frozen);
  return success();
}
