//===- KernelShell.cpp - A tile kernel and its arguments ------------------===//

#include "KernelShell.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::fuse;

KernelShell::KernelShell(Step &step) : step(step) {
  const Trace &trace = step.getTrace();
  KernelOp source = trace.getModel().getKernel();
  auto scratch = llvm::map_to_vector(step.getScratchTypes(), [](Type element) {
    return Type(MemRefType::get(ShapedType::kDynamic, element));
  });
  SmallVector<Type> types = source.getInputTypes();
  bool readsScratch = step.getPhase() == Phase::Combine;
  types.append(readsScratch ? scratch : source.getOutputTypes());
  types.append(readsScratch ? source.getOutputTypes() : scratch);
  types.append(source.getScalarTypes());
  for (Type &type : types)
    if (auto buffer = dyn_cast<MemRefType>(type))
      type = buffer.clone(getValueType(buffer.getElementType()));
  ImplicitLocOpBuilder builder(source.getLoc(), source.getContext());
  step.kernel = TileKernelOp::create(builder, source.getSymName(), types,
                                     step.getTiling().warps);
  TileKernelOp::ensureTerminator(step.kernel.getRegion(), builder,
                                 source.getLoc());
  body = &step.kernel.getRegion().front();
}

Value KernelShell::getBuffer(unsigned position) const {
  const Trace &trace = step.getTrace();
  size_t inputs = trace.getModel().getKernel().getInputs().size();
  size_t own = trace.getModel().getBuffers().size();
  if (step.getPhase() == Phase::Combine && position >= inputs)
    position = position >= own ? position - own + inputs
                               : position + step.getScratchTypes().size();
  return body->getArgument(position);
}

Value KernelShell::getScalar(unsigned position) const {
  return body->getArgument(step.getTrace().getModel().getBuffers().size() +
                           step.getScratchTypes().size() + position);
}

Value KernelShell::getParameter(IndexExpr size) {
  if (!llvm::is_contained(step.parameters, size)) {
    step.parameters.push_back(size);
    body->addArgument(step.getTrace().getIndexType(), step.kernel.getLoc());
  }
  return body->getArguments()
      .end()[llvm::find(step.parameters, size) - step.parameters.end()];
}

Value KernelShell::getIndex(int64_t value) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(step.kernel.getLoc(), body);
  return arith::ConstantIntOp::create(builder, step.getTrace().getIndexType(),
                                      value);
}

Value KernelShell::getBlockId() {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(step.kernel.getLoc(), body);
  return arith::IndexCastUIOp::create(
      builder, step.getTrace().getIndexType(),
      gpu::BlockIdOp::create(builder, gpu::Dimension::x));
}

Value KernelShell::getChunkCount() {
  std::optional<int64_t> chunks =
      step.getPhase() == Phase::Whole ? getStaticChunks(step) : step.chunks;
  return chunks ? getIndex(*chunks) : getParameter({});
}

void KernelShell::finish() {
  body->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  step.kernel.setFunctionType(FunctionType::get(step.kernel.getContext(),
                                                body->getArgumentTypes(), {}));
}
