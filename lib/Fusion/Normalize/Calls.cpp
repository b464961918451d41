//===- Calls.cpp - Inlining what kernels have to see ----------------------===//
//
// Upstream's `inlineCall` splits the caller's block at each call, which is
// quadratic in a model that calls a helper in every layer.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "../TensorOps.h"
#include "Scalars.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/SCCIterator.h"

#include <deque>

using namespace mlir;
using namespace mlir::fuse;

/// Inlining doubles at each level if every function calls the next twice.
static constexpr size_t maxInlinedOps = 1 << 22;

template <typename Predicate>
static bool holdsAny(func::FuncOp function, Predicate matches) {
  return function
      .walk([&](Operation *op) { return WalkResult(failure(matches(op))); })
      .wasInterrupted();
}

static bool isIn(Operation *op, std::initializer_list<StringRef> dialects) {
  return llvm::is_contained(dialects, op->getName().getDialectNamespace());
}

static bool worksOnTensors(func::FuncOp function) {
  return holdsAny(function, [](Operation *op) {
    if (isa<LaunchOp, tensor::ExtractOp, bufferization::AllocTensorOp>(op))
      return true;
    if (auto select = dyn_cast<arith::SelectOp>(op))
      return isa<RankedTensorType>(select.getCondition().getType());
    return isOnTensors(op) &&
           isIn(op, {"arith", "linalg", "math", "scf", "tensor"}) &&
           !isa<arith::ConstantOp, scf::ForOp, scf::IfOp, tensor::EmptyOp>(op);
  });
}

/// A function of the embedding compiler, which only calls ours, keeps its
/// calls.
static bool isForeign(func::FuncOp function) {
  return holdsAny(function,
                  [](Operation *op) {
                    return !isIn(op, {"affine", "arith", "cf", "func", "index",
                                      "linalg", "math", "memref", "scf",
                                      "tensor", "ub"});
                  }) &&
         !worksOnTensors(function);
}

/// Turns branches between blocks into `scf`.
static LogicalResult structure(func::FuncOp function) {
  auto endsPlainly = [](Block &block) {
    return isa<cf::BranchOp, cf::CondBranchOp, cf::SwitchOp, func::ReturnOp>(
        block.back());
  };
  if (function.getBody().hasOneBlock() ||
      !llvm::all_of(function.getBody(), endsPlainly))
    return success();
  IRRewriter rewriter(function.getContext());
  std::ignore = eraseUnreachableBlocks(rewriter, function.getBody());
  ControlFlowToSCFTransformation lifting;
  DominanceInfo dominance;
  return transformCFGToSCF(function.getBody(), lifting, dominance);
}

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp module) : module(module), symbols(module) {}

  /// Callees go first.
  LogicalResult inlineInto(func::FuncOp function);
  void eraseSpentCallees();

private:
  bool isWanted(func::CallOp call, func::FuncOp callee) const;

  ModuleOp module;
  SymbolTable symbols;
  /// For each finished function, whether it works on tensors.
  DenseMap<Operation *, bool> finished;
  SetVector<func::FuncOp> inlined;
  size_t cloned = 0;
};
} // namespace

bool Inliner::isWanted(func::CallOp call, func::FuncOp callee) const {
  auto found = finished.find(callee);
  return found != finished.end() &&
         (found->second || isInsideTensorOp(call) ||
          llvm::any_of(call.getOperands(), isOnDevice));
}

LogicalResult Inliner::inlineInto(func::FuncOp function) {
  if (isForeign(function))
    return success();
  std::deque<func::CallOp> calls;
  function.walk([&](func::CallOp call) { calls.push_back(call); });
  for (; !calls.empty(); calls.pop_front()) {
    func::CallOp call = calls.front();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!isWanted(call, callee))
      continue;
    if (failed(structure(callee)))
      return failure();
    if (!callee.getBody().hasOneBlock())
      continue;
    IRMapping values;
    values.map(callee.getArguments(), call.getOperands());
    OpBuilder builder(call);
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, values)->walk([&](Operation *copy) {
        ++cloned;
        if (auto nested = dyn_cast<func::CallOp>(copy))
          calls.push_back(nested);
      });
    if (cloned > maxInlinedOps)
      return emitError(call.getLoc())
             << "inlining calls makes more than " << maxInlinedOps << " ops";
    for (auto [old, returned] : llvm::zip_equal(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      old.replaceAllUsesWith(values.lookup(returned));
    call.erase();
    inlined.insert(callee);
  }
  finished[function] = worksOnTensors(function);
  return success();
}

void Inliner::eraseSpentCallees() {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (func::FuncOp callee : inlined)
    if (callee.isPrivate() && users.useEmpty(callee))
      callee.erase();
}

FailureOr<SmallVector<func::FuncOp>> fuse::inlineCalls(ModuleOp module) {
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

  auto functions =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(), worksOnTensors);
  for (func::FuncOp function : functions)
    if (failed(structure(function)))
      return failure();
  return functions;
}
