//===- Bufferize.cpp - From tensors to memrefs in host functions ----------===//
//
// One-Shot Bufferize decides what may be written in place. It allocates all the
// rest; fuse-create-entry-points then decides where each allocation lies.
//
//===----------------------------------------------------------------------===//

#include "Donation.h"
#include "HostFunctions.h"
#include "HostOps.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "fuse-mlir/Conversion/Host/EntryPoint.h"
#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "fuse-mlir/Conversion/Host/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;
using bufferization::ToBufferOp;
using bufferization::ToTensorOp;

/// Returns the op before which to make the tensor that `user` writes: as late
/// as possible, but where the arms of a branch can share it.
static Operation *findAnchor(Operation *user, Block *home) {
  while (user->getBlock() != home && isa<scf::IfOp>(user->getParentOp()))
    user = user->getParentOp();
  return user;
}

/// Frontends share one `tensor.empty` among unrelated ops. A private one for
/// each keeps live ranges short, and lets it become a result's buffer.
static void privatise(tensor::EmptyOp empty) {
  llvm::MapVector<Operation *, SmallVector<OpOperand *>> groups;
  for (OpOperand &use : empty->getUses())
    groups[findAnchor(use.getOwner(), empty->getBlock())].push_back(&use);
  for (auto &[anchor, uses] : groups) {
    Operation *first = uses.size() == 1 ? uses.front()->getOwner() : anchor;
    Operation *copy = OpBuilder(first).clone(*empty);
    for (OpOperand *use : uses)
      use->set(copy->getResult(0));
  }
  empty.erase();
}

/// One-Shot Bufferize lets the condition of an `scf.while` overwrite its
/// arguments, even if the body handed it a tensor that is needed elsewhere.
static void copyWhatConditionMayWrite(scf::WhileOp loop) {
  auto onlyReads = [](OpOperand &use) {
    auto launch = dyn_cast<LaunchOp>(use.getOwner());
    return launch ? launch.isDpsInput(&use)
                  : isa<scf::ConditionOp, tensor::DimOp>(use.getOwner());
  };
  OpBuilder builder(loop.getYieldOp());
  for (auto [argument, yielded] : llvm::zip_equal(
           loop.getBeforeArguments(), loop.getYieldOp()->getOpOperands())) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (type && !llvm::all_of(argument.getUses(), onlyReads))
      yielded.set(bufferization::AllocTensorOp::create(
          builder, loop.getLoc(), type, ValueRange(), yielded.get()));
  }
}

/// Where a tensor was updated in place, its memref needs no handing on.
static void forwardUnchangedBuffers(func::FuncOp function) {
  function.walk([](Operation *op) {
    // What an `scf.while` gets back may have passed through its condition.
    auto getOrigin = [&](Value value) {
      Channel channel = getChannel(value);
      return isa<scf::WhileOp>(op) && channel.senders.size() == 1
                 ? channel.senders.front()->get()
                 : value;
    };
    for (Channel &channel : getChannels(op)) {
      Value first = channel.senders.front()->get();
      Value last = channel.senders.back()->get();
      if ((last != first && getOrigin(last) != channel.receivers.front()) ||
          op->isAncestor(first.getParentRegion()->getParentOp()))
        continue;
      for (Value receiver : channel.receivers)
        receiver.replaceAllUsesWith(first);
    }
  });
}

static Value toTensor(OpBuilder &builder, Value buffer, bool isWritable) {
  auto type = cast<MemRefType>(buffer.getType());
  return ToTensorOp::create(
      builder, buffer.getLoc(),
      RankedTensorType::get(type.getShape(), type.getElementType()), buffer,
      /*restrict=*/true, isWritable);
}

/// Makes `value` a memref, and its users take a tensor of that.
static void convertValue(OpBuilder &builder, Value value, bool isWritable) {
  if (!isa<TensorType>(value.getType()))
    return;
  value.setType(EntryPoint::getBufferType(value.getType()));
  Value tensor = toTensor(builder, value, isWritable);
  value.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
}

static void convertOperands(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (Type type = operand.get().getType(); isa<TensorType>(type))
      operand.set(ToBufferOp::create(builder, op->getLoc(),
                                     EntryPoint::getBufferType(type),
                                     operand.get(), /*read_only=*/true));
}

static void convertSignature(func::FuncOp function) {
  function->setAttr(signatureAttrName, function.getFunctionTypeAttr());
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (auto [i, argument] : llvm::enumerate(function.getArguments()))
    convertValue(builder, argument,
                 function.getArgAttr(i, donateAttrName) != nullptr);
  Operation *returnOp = function.front().getTerminator();
  convertOperands(returnOp);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           returnOp->getOperandTypes()));
}

/// For each use of a tensor, the analysis visits all others, and every layer of
/// a model may use one argument. Uses that cannot conflict get a tensor each.
static void separateHarmlessUses(ToTensorOp tensor) {
  for (OpOperand &use : llvm::make_early_inc_range(tensor->getUses())) {
    auto launch = dyn_cast<LaunchOp>(use.getOwner());
    if (isa<tensor::DimOp>(use.getOwner()) ||
        (launch && launch.isDpsInput(&use) && !tensor.getWritable()))
      use.set(OpBuilder(use.getOwner()).clone(*tensor)->getResult(0));
  }
}

static LogicalResult runOneShot(func::FuncOp function) {
  bufferization::OneShotBufferizationOptions options;
  options.allowUnknownOps = true;
  options.allowReturnAllocsFromLoops = true;
  options.checkParallelRegions = false;
  options.bufferAlignment = 0;
  options.unknownTypeConverterFn = [](TensorType type, Attribute space,
                                      const auto &) {
    return bufferization::getMemRefTypeWithStaticIdentityLayout(type, space);
  };
  options.opFilter.allowDialect<bufferization::BufferizationDialect,
                                tensor::TensorDialect>();
  options.opFilter.allowOperation(isHostOp);
  bufferization::BufferizationState state;
  return bufferization::runOneShotBufferize(function, options, state);
}

namespace {
class Bufferizer {
public:
  explicit Bufferizer(ModuleOp module) : symbols(module) {}

  LogicalResult bufferize(func::FuncOp function);
  SymbolTable &getSymbols() { return symbols; }

private:
  void eraseDeadOps(func::FuncOp function);
  void replaceWithGlobal(arith::ConstantOp constant);

  SymbolTable symbols;
  DenseMap<Attribute, memref::GlobalOp> globals;
};
} // namespace

void Bufferizer::eraseDeadOps(func::FuncOp function) {
  auto findAssertion = [&](LaunchOp launch) {
    return symbols.lookup(launch.getKernel())->walk([](cf::AssertOp) {
      return WalkResult::interrupt();
    });
  };
  function.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](Operation *op) {
        if (isOpTriviallyDead(op) && isHostOp(op) &&
            !op->walk(findAssertion).wasInterrupted())
          op->erase();
      });
}

/// Upstream would search the whole module for each constant.
void Bufferizer::replaceWithGlobal(arith::ConstantOp constant) {
  MemRefType type = EntryPoint::getBufferType(constant.getType());
  memref::GlobalOp &global = globals[constant.getValue()];
  if (!global) {
    OpBuilder builder(constant.getContext());
    global = memref::GlobalOp::create(
        builder, constant.getLoc(),
        "fuse.constant." + std::to_string(globals.size() - 1),
        builder.getStringAttr("private"), type, constant.getValue(),
        /*constant=*/true, /*alignment=*/nullptr);
    symbols.insert(global,
                   constant->getParentOfType<func::FuncOp>()->getIterator());
  }
  OpBuilder builder(constant);
  Value buffer = memref::GetGlobalOp::create(builder, constant.getLoc(), type,
                                             global.getName());
  constant.replaceAllUsesWith(toTensor(builder, buffer, /*isWritable=*/false));
  constant.erase();
}

LogicalResult Bufferizer::bufferize(func::FuncOp function) {
  FailureOr<SmallVector<int64_t>> donors =
      getDonors(function, function.getFunctionType());
  if (failed(donors))
    return failure();

  eraseDeadOps(function);
  SmallVector<Operation *> ops;
  walkHostCode(function, [&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      privatise(empty);
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      copyWhatConditionMayWrite(loop);
    else if (isa<tensor::ExtractOp>(op))
      op->moveBefore(function.front().getTerminator());
    else if (auto constant = dyn_cast<arith::ConstantOp>(op);
             constant && isa<TensorType>(constant.getType()))
      replaceWithGlobal(constant);
  }
  convertSignature(function);
  for (auto tensor : llvm::to_vector(function.getOps<ToTensorOp>()))
    separateHarmlessUses(tensor);
  if (failed(runOneShot(function)))
    return failure();

  forwardUnchangedBuffers(function);
  reuseDonatedArguments(function, *donors, symbols);
  eraseDeadOps(function);
  return success();
}

/// Foreign code that calls an entry point now has to pass it memrefs.
static void convertCalls(ModuleOp module, SymbolTable &symbols) {
  module.walk([&](func::CallOp call) {
    Operation *callee = symbols.lookup(call.getCallee());
    if (call->getParentOfType<ModuleOp>() != module || !callee ||
        !callee->hasAttr(signatureAttrName))
      return;
    convertOperands(call);
    OpBuilder builder(call->getBlock(), ++call->getIterator());
    for (Value result : call.getResults())
      convertValue(builder, result, /*isWritable=*/true);
  });
}

/// Torch leaves a global for its random seed in every module.
static void eraseUnusedGlobals(ModuleOp module) {
  auto globals = llvm::to_vector(module.getOps<ml_program::GlobalOp>());
  if (globals.empty())
    return;
  SymbolTableCollection symbols;
  SymbolUserMap users(symbols, module);
  for (ml_program::GlobalOp global : globals)
    if (global.isPrivate() && users.useEmpty(global))
      global.erase();
}

namespace {
struct BufferizePass final : fuse::impl::BufferizePassBase<BufferizePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto functions = selectEntryPoints(module, standalone);
    if (failed(functions))
      return signalPassFailure();
    eraseUnusedGlobals(module);
    Bufferizer bufferizer(module);
    for (func::FuncOp function : *functions)
      if (failed(bufferizer.bufferize(function)))
        return signalPassFailure();
    convertCalls(module, bufferizer.getSymbols());
    if (failed(specialiseInPlaceLaunches(module, bufferizer.getSymbols())))
      return signalPassFailure();
  }
};
} // namespace
