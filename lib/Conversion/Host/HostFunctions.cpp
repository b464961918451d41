//===- HostFunctions.cpp - Which functions are ours -----------------------===//

#include "HostFunctions.h"

#include "HostOps.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fuse;

static bool launches(func::FuncOp function) {
  return function.walk([](LaunchOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

constexpr size_t maxCallDepth = 256;
/// Inlining doubles at each level if every function calls the next twice.
constexpr size_t maxInlinedOps = 1 << 20;

namespace {
class Selector {
public:
  Selector(ModuleOp module, bool standalone)
      : symbols(module), standalone(standalone) {}

  /// Whether `function` is to be inlined into entry points, and may be one.
  bool isOurs(func::FuncOp function);
  LogicalResult inlineCalls(func::FuncOp function);

private:
  func::FuncOp getCallee(Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    return call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
  }

  SymbolTable symbols;
  bool standalone;
  DenseMap<Operation *, bool> verdicts;
  DenseSet<Operation *> inProgress;
  size_t depth = 0, numInlinedOps = 0;
};
} // namespace

bool Selector::isOurs(func::FuncOp function) {
  if (!function || function.isExternal())
    return false;
  if (standalone || depth > maxCallDepth)
    return standalone;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (auto [known, isNew] = verdicts.try_emplace(function, false); !isNew)
    return known->second;
  bool hasForeignOp = false;
  walkHostCode(function, [&](Operation *op) {
    hasForeignOp |= !isHostOp(op) && !isLeftOver(op) && !isOurs(getCallee(op));
  });
  return verdicts[function] = !hasForeignOp || launches(function);
}

LogicalResult Selector::inlineCalls(func::FuncOp function) {
  SmallVector<func::CallOp> calls;
  function.walk([&](func::CallOp call) { calls.push_back(call); });
  inProgress.insert(function);
  for (func::CallOp call : calls) {
    func::FuncOp callee = getCallee(call);
    if (!isOurs(callee) || !callee.getBody().hasOneBlock())
      continue;
    if (inProgress.contains(callee))
      return emitError(call.getLoc())
             << "cannot compile a recursive 'func.call' of @"
             << callee.getName();
    if (inProgress.size() > maxCallDepth)
      return emitError(call.getLoc())
             << "calls are nested more than " << maxCallDepth << " deep";
    if (failed(inlineCalls(callee)))
      return failure();
    callee.walk([&](Operation *) { ++numInlinedOps; });
    if (numInlinedOps > maxInlinedOps)
      return emitError(call.getLoc())
             << "inlining calls makes more than " << maxInlinedOps << " ops";
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    OpBuilder builder(call);
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, mapping);
    for (auto [result, value] : llvm::zip(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(value));
    call.erase();
  }
  inProgress.erase(function);
  return success();
}

static bool hasTensors(FunctionType type) {
  return llvm::any_of(type.getInputs(), llvm::IsaPred<TensorType>) ||
         llvm::any_of(type.getResults(), llvm::IsaPred<TensorType>);
}

/// A private function is an entry point only while foreign code calls it.
static void eraseUnusedPrivate(ModuleOp module,
                               SmallVector<func::FuncOp> &functions) {
  if (llvm::all_of(functions, [](func::FuncOp f) { return f.isPublic(); }))
    return;
  SymbolTableCollection symbols;
  SymbolUserMap users(symbols, module);
  llvm::erase_if(functions, [&](func::FuncOp function) {
    bool isUnused = !function.isPublic() && users.useEmpty(function);
    if (isUnused)
      function.erase();
    return isUnused;
  });
}

FailureOr<SmallVector<func::FuncOp>> fuse::selectEntryPoints(ModuleOp module,
                                                             bool standalone) {
  Selector selector(module, standalone);
  SmallVector<func::FuncOp> functions;
  for (auto function : module.getOps<func::FuncOp>())
    if (!function->hasAttr(signatureAttrName) && selector.isOurs(function) &&
        (standalone || launches(function) ||
         hasTensors(function.getFunctionType())))
      functions.push_back(function);
  for (func::FuncOp function : functions)
    if (failed(selector.inlineCalls(function)))
      return failure();
  eraseUnusedPrivate(module, functions);
  for (func::FuncOp function : functions)
    if (failed(verifyEntryPoint(function, standalone)))
      return failure();
  return functions;
}
