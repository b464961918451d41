//===- CoreFunction.cpp - Host code on the caller's memory and stream -----===//
//
// The token stands for the stream, as in upstream's `gpu-to-llvm`. Everything
// depends on it directly, and runs in the order in which it is enqueued.
//
//===----------------------------------------------------------------------===//

#include "EntryFunctions.h"

#include "Buffers.h"
#include "HostOps.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

func::CallOp fuse::callRuntime(OpBuilder &builder, Location loc,
                               SymbolTable &symbols, StringRef name,
                               TypeRange resultTypes, ValueRange operands) {
  if (!symbols.lookup(name)) {
    auto declaration = func::FuncOp::create(
        loc, name, builder.getFunctionType(operands.getTypes(), resultTypes));
    declaration.setPrivate();
    // First, because upstream searches the module for the callee of each call.
    symbols.insert(declaration, symbols.getOp()->getRegion(0).front().begin());
  }
  return func::CallOp::create(builder, loc, name, resultTypes, operands);
}

namespace {
class CoreBuilder {
public:
  CoreBuilder(const BufferPlan &plan, const DeviceAssertions &onDevice,
              SymbolTable &symbols)
      : plan(plan), onDevice(onDevice), symbols(symbols),
        builder(symbols.getOp()->getLoc(), symbols.getOp()->getContext()),
        converter(builder.getContext()) {}

  OwningOpRef<func::FuncOp> run(func::FuncOp source, func::FuncOp shape,
                                EntryPoint &entry);

private:
  void addParameters(Block &body, const EntryPoint &entry);
  LogicalResult rewrite(Operation *op);
  Value place(memref::AllocOp alloc);
  Value upload(memref::GetGlobalOp constant);
  void rewriteReturn(func::ReturnOp op, const EntryPoint &entry);
  Value viewWorkspace(MemRefType type, Value offset, ValueRange sizes = {}) {
    return memref::ViewOp::create(builder, type, workspace, offset, sizes);
  }
  Value getIndex(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  void copy(Value from, Value to, StringRef reason);

  const BufferPlan &plan;
  const DeviceAssertions &onDevice;
  SymbolTable &symbols;
  ImplicitLocOpBuilder builder;
  LLVMTypeConverter converter;
  /// Null for a scalar that the host computes.
  SmallVector<Value> resultBuffers;
  Value workspace;
  Value stream;
  SmallVector<Value> slotOffsets;
};
} // namespace

void CoreBuilder::addParameters(Block &body, const EntryPoint &entry) {
  Location loc = builder.getLoc();
  for (auto [type, isOnHost] :
       llvm::zip(entry.type.getResults(), entry.isOnHost))
    resultBuffers.push_back(
        isOnHost ? Value()
                 : body.addArgument(EntryPoint::getBufferType(type), loc));
  workspace = body.addArgument(
      MemRefType::get(ShapedType::kDynamic, builder.getI8Type()), loc);
  stream = body.addArgument(builder.getType<gpu::AsyncTokenType>(), loc);
}

/// No `reason` means that the runtime will skip the copy, if the caller passes
/// one buffer for a donor and its result.
void CoreBuilder::copy(Value from, Value to, StringRef reason) {
  auto memcpy =
      gpu::MemcpyOp::create(builder, stream.getType(), stream, to, from);
  if (!reason.empty())
    memcpy->setAttr(copyReasonAttrName, builder.getStringAttr(reason));
}

Value CoreBuilder::place(memref::AllocOp alloc) {
  auto [kind, value] = plan.placements.at(alloc);
  if (kind == BufferPlacement::Kind::Result)
    return createViewLike(builder, resultBuffers[value], alloc);
  Value offset = kind == BufferPlacement::Kind::DynamicSlot ? slotOffsets[value]
                                                            : getIndex(value);
  return viewWorkspace(alloc.getType(), offset, alloc.getDynamicSizes());
}

/// Returns the device's copy of a global, which the runtime makes once.
Value CoreBuilder::upload(memref::GetGlobalOp constant) {
  MemRefType type = constant.getType();
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(
      builder, builder.clone(*constant)->getResult(0));
  Value bytes =
      getIndex(type.getNumElements() * getStorageBytes(type.getElementType()));
  Value pointer =
      callRuntime(builder, builder.getLoc(), symbols, "fuseGetConstant",
                  builder.getType<LLVM::LLVMPointerType>(), {address, bytes})
          .getResult(0);
  Value descriptor = MemRefDescriptor::fromStaticShape(
      builder, builder.getLoc(), converter, type, pointer);
  return UnrealizedConversionCastOp::create(builder, type, descriptor)
      .getResult(0);
}

LogicalResult CoreBuilder::rewrite(Operation *op) {
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  if (!isHostOp(op)) {
    // It knows nothing of the stream, and may look at what kernels wrote.
    if (!isMemoryEffectFree(op) ||
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
      callRuntime(builder, op->getLoc(), symbols, "fuseSynchronize", {},
                  stream);
    return success();
  }

  if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    alloc.replaceAllUsesWith(place(alloc));
  } else if (auto constant = dyn_cast<memref::GetGlobalOp>(op)) {
    auto global = symbols.lookup<memref::GlobalOp>(constant.getName());
    if (!global.getConstantInitValue())
      return emitError(op->getLoc(), "cannot compile 'memref.get_global' of a "
                                     "global that is not a constant");
    constant.replaceAllUsesWith(upload(constant));
  } else if (auto copyOp = dyn_cast<memref::CopyOp>(op)) {
    copy(copyOp.getSource(), copyOp.getTarget(),
         isa<BlockArgument>(BufferRoots().get(copyOp.getSource())) &&
                 !op->getParentOfType<LoopLikeOpInterface>()
             ? "an argument is updated, and is not donated or is read later"
             : "the old contents of a buffer are needed later");
  } else if (!isa<memref::DeallocOp>(op)) {
    return success();
  }
  op->erase();
  return success();
}

/// Whether `view` has the address of `buffer` on every path.
static bool startsAt(Value view, Value buffer, BufferRoots &roots) {
  Value root = roots.get(view);
  if (auto cast = root.getDefiningOp<memref::ReinterpretCastOp>())
    return cast.getStaticOffset(0) == 0 &&
           startsAt(cast.getSource(), buffer, roots);
  auto branch = root.getDefiningOp<scf::IfOp>();
  if (!branch)
    return root == buffer;
  unsigned index = cast<OpResult>(root).getResultNumber();
  return startsAt(branch.thenYield().getOperand(index), buffer, roots) &&
         startsAt(branch.elseYield().getOperand(index), buffer, roots);
}

void CoreBuilder::rewriteReturn(func::ReturnOp op, const EntryPoint &entry) {
  builder.setInsertionPoint(op);
  builder.setLoc(op.getLoc());
  // First, since a load that a copy follows no longer counts as a result.
  auto sources = llvm::map_to_vector(op.getOperands(), getResultBuffer);
  BufferRoots roots;
  // A result with a donor comes last, as it may overwrite another's source.
  for (bool hasDonor : {false, true}) {
    for (auto [i, source, donor] : llvm::enumerate(sources, entry.donors)) {
      if (!resultBuffers[i] || plan.isInPlace[i] || (donor >= 0) != hasDonor)
        continue;
      std::string result = "result " + std::to_string(i), reason;
      if (!hasDonor)
        reason = result + " is an argument, a constant, another result or "
                          "carried by a loop";
      else if (!startsAt(source, op->getBlock()->getArgument(donor), roots))
        reason = result + " is not always computed in argument " +
                 std::to_string(donor) + ", which is donated to it";
      copy(source, resultBuffers[i], reason);
    }
  }

  SmallVector<Value> returned = {
      arith::ConstantIntOp::create(builder, 0, /*width=*/32)};
  SetVector<Operation *> loads;
  for (auto [result, isOnHost] : llvm::zip(op.getOperands(), entry.isOnHost))
    if (isOnHost)
      returned.push_back(result);
    else if (auto load = result.getDefiningOp<memref::LoadOp>())
      loads.insert(load);
  op->setOperands(returned);
  for (Operation *load : loads)
    load->erase();
}

OwningOpRef<func::FuncOp>
CoreBuilder::run(func::FuncOp source, func::FuncOp shape, EntryPoint &entry) {
  builder.setLoc(source.getLoc());
  OwningOpRef<func::FuncOp> core = func::FuncOp::create(
      builder, entry.name + ".core", source.getFunctionType());
  core->getBody().takeBody(source.getBody());
  Block &body = core->front();
  SmallVector<Operation *> ops;
  walkHostCode(*core, [&](Operation *op) { ops.push_back(op); });
  // Loads are left to the return, which is all that uses them.
  llvm::erase_if(ops, [](Operation *op) {
    return isa<memref::LoadOp>(op) && isHostOp(op);
  });

  // A shape function of one block cannot fail.
  func::CallOp call;
  builder.setInsertionPointToStart(&body);
  if (plan.numDynamicSlots != 0 || !shape.getBody().hasOneBlock()) {
    call = callShapeFunction(builder, shape, body.getArguments());
    slotOffsets = call.getResults().take_back(plan.numDynamicSlots);
  }
  addParameters(body, entry);
  auto returnOp = cast<func::ReturnOp>(body.back());
  rewriteReturn(returnOp, entry);
  for (Operation *op : ops)
    if (failed(rewrite(op)))
      return nullptr;
  core->walk([&](LaunchOp launch) {
    int64_t count = onDevice.numFlags.lookup(launch.getKernelAttr().getAttr());
    if (count == 0)
      return;
    builder.setInsertionPoint(launch);
    launch.getOutputsMutable().append(viewWorkspace(
        MemRefType::get(count, builder.getI8Type()), getIndex(0)));
  });
  core->setType(builder.getFunctionType(body.getArgumentTypes(),
                                        returnOp.getOperandTypes()));

  FailureExit exit(*core);
  exit.lowerAssertions(entry.assertions);
  if (!shape.getBody().hasOneBlock()) {
    builder.setInsertionPointAfter(call);
    Value status = call.getResult(0);
    auto isFine = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::eq, status,
        arith::ConstantIntOp::create(builder, 0, /*width=*/32));
    exit.leaveUnless(isFine->getNextNode(), isFine, status);
  }
  return core;
}

OwningOpRef<func::FuncOp> fuse::createCoreFunction(
    func::FuncOp source, func::FuncOp shape, const BufferPlan &plan,
    const DeviceAssertions &onDevice, SymbolTable &symbols, EntryPoint &entry) {
  return CoreBuilder(plan, onDevice, symbols).run(source, shape, entry);
}
