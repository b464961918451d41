//===- LaunchOp.cpp - Matching a launch to its kernel ---------------------===//

#include "fuse-mlir/Dialect/KernelOps.h"

#include "fuse-mlir/Dialect/BufferReuse.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::fuse;

void LaunchOp::build(OpBuilder &builder, OperationState &state,
                     StringRef kernel, ValueRange grid, ValueRange inputs,
                     ValueRange outputs, ValueRange scalars, ValueRange sizes) {
  SmallVector<Type> results = llvm::to_vector(
      llvm::make_filter_range(outputs.getTypes(), llvm::IsaPred<TensorType>));
  build(builder, state, results, kernel, grid, inputs, outputs, scalars, sizes);
}

void LaunchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &input : getInputsMutable())
    if (isa<MemRefType>(input.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &input);
  for (OpOperand &output : getOutputsMutable()) {
    if (!isa<MemRefType>(output.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &output);
    effects.emplace_back(MemoryEffects::Write::get(), &output);
  }
}

LogicalResult LaunchOp::verify() {
  if (getGrid().size() > 3)
    return emitOpError("has a grid of ")
           << getGrid().size() << " dimensions, but the most is 3";
  if (llvm::any_of(getScalars().getTypes(), llvm::IsaPred<ShapedType>))
    return emitOpError("takes tensors and memrefs in 'ins' or 'outs', not in "
                       "'scalars'");
  if (!hasPureTensorSemantics() && !hasPureBufferSemantics() &&
      !(getInputs().empty() && getOutputs().empty()))
    return emitOpError("takes either tensors or memrefs, not both");
  return success();
}

/// A signless integer stands for one of either sign.
static bool mayAgree(Type a, Type b) {
  return a == b || a == getValueType(b) || b == getValueType(a);
}

/// Whether an operand of type `given` can stand for the parameter `expected`:
/// the parameter may forget static sizes and strides, but not assume them.
static bool fits(Type given, Type expected) {
  auto parameter = dyn_cast<MemRefType>(expected);
  auto shaped = dyn_cast<ShapedType>(given);
  if (!parameter || !shaped)
    return given == expected;
  Type element = parameter.getElementType();
  auto operand = isa<MemRefType>(given)
                     ? cast<MemRefType>(shaped.clone(element))
                     : MemRefType::get(shaped.getShape(), element);
  if (!mayAgree(shaped.getElementType(), element) || !operand.isStrided() ||
      !memref::CastOp::areCastCompatible(operand, parameter))
    return false;

  auto isImplied = [](ArrayRef<int64_t> known, ArrayRef<int64_t> assumed) {
    return llvm::all_of(llvm::zip_equal(known, assumed), [](auto pair) {
      auto [have, want] = pair;
      return have == want || ShapedType::isDynamic(want);
    });
  };
  auto [strides, offset] = operand.getStridesAndOffset();
  auto [wantedStrides, wantedOffset] = parameter.getStridesAndOffset();
  if (!isImplied(operand.getShape(), parameter.getShape()) ||
      !isImplied(offset, wantedOffset))
    return false;
  if (parameter.getLayout().isIdentity())
    return operand.areTrailingDimsContiguous(operand.getRank());
  return isImplied(strides, wantedStrides);
}

static LogicalResult verifyOperands(LaunchOp launch, Operation *kernel,
                                    StringRef noun, TypeRange given,
                                    TypeRange expected) {
  auto withNote = [&](InFlightDiagnostic error) -> LogicalResult {
    error.attachNote(kernel->getLoc()) << "the kernel is declared here";
    return error;
  };
  if (given.size() != expected.size())
    return withNote(launch.emitOpError("passes ")
                    << given.size() << " " << noun
                    << "(s), but the kernel takes " << expected.size());
  for (auto [i, have, want] : llvm::enumerate(given, expected))
    if (!fits(have, want))
      return withNote(launch.emitOpError("passes ")
                      << have << " as " << noun << " " << i
                      << ", but the kernel takes " << want);
  return success();
}

static LogicalResult verifyLaunchOf(KernelOp kernel, LaunchOp launch) {
  if (!launch.getGrid().empty())
    return launch.emitOpError("cannot give a grid to a 'fuse.kernel'; its "
                              "schedule chooses one");
  auto verify = [&](StringRef noun, ValueRange given, TypeRange expected) {
    return succeeded(verifyOperands(launch, kernel, noun, given, expected));
  };
  return success(
      verify("input", launch.getInputs(), kernel.getInputTypes()) &&
      verify("output", launch.getOutputs(), kernel.getOutputTypes()) &&
      verify("scalar", launch.getScalars(), kernel.getScalarTypes()) &&
      verify("size", launch.getSizes(), kernel.getSizes()) &&
      succeeded(verifyBufferReuse(kernel, launch)));
}

static LogicalResult verifyLaunchOf(TileKernelOp kernel, LaunchOp launch) {
  if (launch.getGrid().empty())
    return launch.emitOpError("needs a grid to start a 'fuse.tile_kernel'");
  if (!launch.getSizes().empty())
    return launch.emitOpError("cannot give sizes to a 'fuse.tile_kernel'; pass "
                              "them in 'scalars'");
  return verifyOperands(
      launch, kernel, "argument",
      ValueRange(launch.getOperands().drop_front(launch.getGrid().size())),
      kernel.getArgumentTypes());
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *callee = symbols.lookupNearestSymbolFrom(*this, getKernelAttr());
  if (auto kernel = dyn_cast_if_present<KernelOp>(callee))
    return verifyLaunchOf(kernel, *this);
  if (auto kernel = dyn_cast_if_present<TileKernelOp>(callee))
    return verifyLaunchOf(kernel, *this);
  return emitOpError() << getKernelAttr()
                       << " names no 'fuse.kernel' or 'fuse.tile_kernel'";
}
