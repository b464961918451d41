//===- HostFunctions.cpp - Which functions and ops are ours ---------------===//

#include "HostFunctions.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isIn(Operation *op, std::initializer_list<StringRef> dialects) {
  return llvm::is_contained(dialects, op->getName().getDialectNamespace());
}

template <typename Predicate>
static bool touches(Operation *op, Predicate matches) {
  return llvm::any_of(op->getOperandTypes(), matches) ||
         llvm::any_of(op->getResultTypes(), matches);
}

/// Whether `type` is that of a tensor or a memref that a device can hold.
static bool isDeviceType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() &&
           isStorableType(getValueType(tensor.getElementType()));
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.isStrided() && !buffer.getMemorySpace() &&
         isStorableType(getValueType(buffer.getElementType()));
}

static bool hasLayout(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && !buffer.getLayout().isIdentity();
}

/// Whether `op` reads a 0-d value only to return it, so that it can stay on the
/// device.
static bool isScalarResult(Operation *op) {
  if (op->getNumOperands() != 1 ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>) ||
      touches(op, hasLayout))
    return false;
  if (isa<tensor::ExtractOp>(op))
    return true;
  // Memory is read at the return, so nothing may write it before then.
  while (isa_and_present<memref::LoadOp>(op) ||
         (op && !isa<func::ReturnOp>(op) && isMemoryEffectFree(op)))
    op = op->getNextNode();
  return isa_and_present<func::ReturnOp>(op);
}

bool fuse::isHostOp(Operation *op) {
  if (touches(op, [](Type type) {
        return isa<ShapedType>(type) && !isDeviceType(type);
      }))
    return false;
  if (isa<LaunchOp, cf::AssertOp, func::ReturnOp, scf::IfOp, scf::ForOp,
          scf::WhileOp, scf::ConditionOp, scf::YieldOp, arith::ConstantOp,
          tensor::DimOp, tensor::EmptyOp, tensor::CastOp, tensor::ExpandShapeOp,
          tensor::CollapseShapeOp, memref::DimOp, memref::DeallocOp,
          memref::GetGlobalOp, memref::CastOp, memref::ExpandShapeOp,
          memref::CollapseShapeOp, memref::SubViewOp, memref::ReinterpretCastOp,
          memref::TransposeOp, memref::ExtractStridedMetadataOp>(op))
    return true;
  if (isa<memref::AllocOp, memref::CopyOp>(op))
    return !touches(op, hasLayout);
  if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    return isScalarResult(op);
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return select.getCondition().getType().isInteger(1);
  return isIn(op, {"affine", "arith", "index", "math", "ub"}) &&
         op->getNumRegions() == 0 &&
         !touches(op, [](Type type) { return !type.isIntOrIndexOrFloat(); });
}

void fuse::walkHostCode(func::FuncOp function,
                        function_ref<void(Operation *)> visit) {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool descends = op->getNumRegions() != 0 && isHostOp(op);
    visit(op);
    return descends ? WalkResult::advance() : WalkResult::skip();
  });
}

/// Whether `op` is tensor work that should have gone into a kernel.
static bool isLeftOver(Operation *op) {
  return !isHostOp(op) &&
         (isIn(op, {"fuse"}) ||
          (isIn(op, {"arith", "linalg", "math", "scf", "tensor"}) &&
           touches(op, llvm::IsaPred<TensorType>)));
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static LogicalResult verifyOp(Operation *op, bool standalone) {
  if (auto launch = dyn_cast<LaunchOp>(op); launch && launch.getGrid().empty())
    return launch.emitOpError("starts a kernel that has no schedule yet; run "
                              "fuse-schedule first");
  if (isHostOp(op) || !(standalone || isLeftOver(op)))
    return success();

  InFlightDiagnostic error = emitError(op->getLoc())
                             << "cannot compile '" << op->getName() << "'";
  Diagnostic &note = error.attachNote();
  if (touches(op, [](Type type) {
        return isa<TensorType>(type) &&
               !isStorableType(cast<TensorType>(type).getElementType());
      }))
    note << "the elements of a tensor must be f64, f32, f16, bf16, index, i64, "
            "i32, i16, i8 or i1";
  else if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    note << "host code cannot read device memory, so no size, branch or "
            "assertion outside a kernel may depend on data";
  else if (isa<func::CallOp>(op))
    note << "only a function with a body of one block can be called";
  else if (isIn(op, {"linalg"}) && touches(op, llvm::IsaPred<MemRefType>))
    note << "linalg must be on tensors, so compile before bufferizing";
  else if (touches(op, llvm::IsaPred<TensorType>) && !isLeftOver(op) &&
           !isIn(op, {"bufferization", "builtin", "ml_program"}))
    note << "lower the dialect '" << op->getName().getDialectNamespace()
         << "' to linalg first";
  else if (touches(op, llvm::IsaPred<ShapedType>))
    note << "it did not go into a kernel, and host code can only reshape "
            "tensors, branch, loop and launch kernels";
  else
    note << "host code can only hold scalar arithmetic, 'cf.assert', 'scf.if', "
            "'scf.for' and 'scf.while'";
  return error;
}

static LogicalResult verifySignature(func::FuncOp function, bool standalone) {
  auto verify = [&](const Twine &name, Type type, bool isResult) {
    bool isValid = isa<ShapedType>(type)
                       ? isDeviceType(type) && !(isResult && hasLayout(type))
                       : isStorableType(type) || !(standalone || isResult);
    if (isValid)
      return true;
    InFlightDiagnostic error = emitError(function.getLoc())
                               << name << " of @" << function.getName()
                               << " cannot have type " << type;
    error.attachNote() << "use a scalar, a ranked tensor or a memref of f64, "
                          "f32, f16, bf16, index, i64, i32, i16, i8 or i1"
                       << (isResult ? ", with no layout" : "");
    return false;
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    if (!verify("argument " + Twine(i), type, /*isResult=*/false))
      return failure();
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (!verify("result " + Twine(i), type, /*isResult=*/true))
      return failure();
  return success();
}

static LogicalResult verifyEntryPoint(func::FuncOp function, bool standalone) {
  bool isValid = succeeded(verifySignature(function, standalone));
  walkHostCode(function, [&](Operation *op) {
    isValid = isValid && succeeded(verifyOp(op, standalone));
  });
  if (!isValid)
    return failure();
  Operation *last = function.front().getTerminator();
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(last))
    return emitError(last->getLoc())
           << "cannot compile '" << last->getName()
           << "': a function that launches kernels must be one block";
  return success();
}

//===----------------------------------------------------------------------===//
// Selection and inlining
//===----------------------------------------------------------------------===//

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
