//===- Donation.cpp - Computing a result in an argument's memory ----------===//
//
// One-Shot Bufferize already works in place where a donated argument is the
// `outs` of a launch. This file adds results that start from `tensor.empty`.
//
//===----------------------------------------------------------------------===//

#include "Donation.h"

#include "Buffers.h"
#include "HostFunctions.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

#include <map>

using namespace mlir;
using namespace mlir::fuse;

/// On a tile kernel: pairs of an input and an output that it accesses at the
/// same addresses, so that they may be one buffer.
constexpr llvm::StringLiteral inPlaceAttrName = "fuse.in_place";

FailureOr<SmallVector<int64_t>> fuse::getDonors(func::FuncOp function,
                                                FunctionType signature) {
  SmallVector<int64_t> donors(signature.getNumResults(), -1);
  for (auto [i, type] : llvm::enumerate(signature.getInputs())) {
    Attribute attribute = function.getArgAttr(i, donateAttrName);
    if (!attribute)
      continue;
    auto refuse = [&] {
      return emitError(function.getArgument(i).getLoc())
             << "cannot donate argument " << i << ": ";
    };
    auto index = dyn_cast<IntegerAttr>(attribute);
    if (!index || index.getValue().uge(donors.size()))
      return refuse() << "'" << donateAttrName << "' must be the index of one "
                      << "of the " << donors.size() << " result(s), but is "
                      << attribute;
    uint64_t result = index.getValue().getZExtValue();
    Type resultType = signature.getResult(result);
    if (!isa<TensorType>(type) || !isa<TensorType>(resultType) ||
        getElementTypeOrSelf(type) != getElementTypeOrSelf(resultType) ||
        failed(verifyCompatibleShape(type, resultType)))
      return refuse() << "it is " << type << " and result " << result << " is "
                      << resultType << ", but they must be tensors of one "
                      << "shape and element type";
    if (donors[result] >= 0)
      return refuse() << "result " << result << " already has argument "
                      << donors[result];
    donors[result] = i;
  }
  return donors;
}

static bool haveOneParameterType(TileKernelOp kernel, LaunchOp launch,
                                 size_t input, size_t output) {
  ArrayRef<Type> types = kernel.getArgumentTypes();
  return types[input] == types[launch.getInputs().size() + output];
}

namespace {
/// Decides whether a donated argument can stand in for an allocation.
class Reuse {
public:
  Reuse(Value argument, memref::AllocOp alloc, SymbolTable &symbols)
      : argument(argument), alloc(alloc), symbols(&symbols) {}

  bool isSafe(const BufferLifetimes &lifetimes, BufferRoots &roots);
  void apply();

private:
  bool pairOperands(LaunchOp launch, BufferRoots &roots);
  bool mayShare(LaunchOp launch, size_t input, size_t output,
                BufferRoots &roots);

  Value argument;
  memref::AllocOp alloc;
  SymbolTable *symbols;
  /// Inputs of launches, each with the output whose memory it will share.
  SmallVector<std::pair<OpOperand *, OpOperand *>> pairs;
};
} // namespace

bool Reuse::mayShare(LaunchOp launch, size_t input, size_t output,
                     BufferRoots &roots) {
  auto kernel = symbols->lookup<TileKernelOp>(launch.getKernel());
  auto declared = kernel->getAttrOfType<DenseI64ArrayAttr>(inPlaceAttrName);
  bool isDeclared = false;
  for (int64_t i = 0; declared && i + 1 < declared.size(); i += 2)
    isDeclared |= std::cmp_equal(declared[i], input) &&
                  std::cmp_equal(declared[i + 1], output);

  Value in = launch.getInputs()[input], out = launch.getOutputs()[output];
  // The two have as many elements, which settles one unknown size.
  bool hasSameSizes = cast<MemRefType>(in.getType()).getNumDynamicDims() <= 1 ||
                      (in == argument && out == alloc.getResult());
  return isDeclared && in.getType() == out.getType() && hasSameSizes &&
         roots.get(in) == argument && roots.get(out) == alloc.getResult() &&
         haveOneParameterType(kernel, launch, input, output);
}

bool Reuse::pairOperands(LaunchOp launch, BufferRoots &roots) {
  SetVector<Value> aliases = getAliases(argument);
  if (llvm::any_of(launch.getOutputs(),
                   [&](Value out) { return aliases.contains(out); }))
    return false;
  for (auto [i, input] : llvm::enumerate(launch.getInputsMutable())) {
    if (!aliases.contains(input.get()))
      continue;
    size_t output = 0, numOutputs = launch.getOutputs().size();
    while (output < numOutputs && !mayShare(launch, i, output, roots))
      ++output;
    if (output == numOutputs)
      return false;
    pairs.emplace_back(&input, &launch.getOutputsMutable()[output]);
  }
  return true;
}

bool Reuse::isSafe(const BufferLifetimes &lifetimes, BufferRoots &roots) {
  SmallVector<BufferLifetimes::Access> writes = lifetimes.getAccesses(alloc);
  for (const BufferLifetimes::Access &read : lifetimes.getAccesses(argument)) {
    for (const BufferLifetimes::Access &write : writes) {
      if (read.interval.end < write.interval.begin)
        continue;
      if (read.isRepeated || write.isRepeated)
        return false;
      auto launch = dyn_cast<LaunchOp>(read.op);
      if (read.op == write.op
              ? !launch || !pairOperands(launch, roots)
              : !insideMutuallyExclusiveRegions(read.op, write.op))
        return false;
    }
  }
  return true;
}

void Reuse::apply() {
  OpBuilder builder(alloc);
  alloc.replaceAllUsesWith(createViewLike(builder, argument, alloc));
  alloc.erase();
  for (auto [input, output] : pairs)
    input->set(output->get());
}

static void assertSameSizes(OpBuilder &builder, BlockArgument argument,
                            OpOperand &result) {
  Location loc = argument.getLoc();
  for (int64_t dim :
       llvm::seq(cast<MemRefType>(argument.getType()).getRank())) {
    Value have = builder.createOrFold<memref::DimOp>(loc, argument, dim);
    Value want = builder.createOrFold<memref::DimOp>(loc, result.get(), dim);
    cf::AssertOp::create(
        builder, loc,
        builder.createOrFold<arith::CmpIOp>(loc, arith::CmpIPredicate::eq, have,
                                            want),
        ("argument " + Twine(argument.getArgNumber()) +
         " must have the sizes of result " + Twine(result.getOperandNumber()) +
         ", to which it is donated")
            .str());
  }
}

/// Copying a result out may overwrite its donor. So a result that lies in
/// another's donor takes a detour.
static void stageCrossedResults(func::FuncOp function,
                                ArrayRef<int64_t> donors) {
  Operation *returnOp = function.front().getTerminator();
  OpBuilder builder(returnOp);
  for (int64_t donor : donors) {
    if (donor < 0)
      continue;
    SmallVector<OpOperand *> crossed;
    for (Value alias : getAliases(function.getArgument(donor)))
      for (OpOperand &use : alias.getUses())
        if (use.getOwner() == returnOp && donors[use.getOperandNumber()] >= 0 &&
            donors[use.getOperandNumber()] != donor)
          crossed.push_back(&use);
    for (OpOperand *result : crossed)
      result->set(createCopy(builder, returnOp->getLoc(), result->get()));
  }
}

void fuse::reuseDonatedArguments(func::FuncOp function,
                                 ArrayRef<int64_t> donors,
                                 SymbolTable &symbols) {
  if (llvm::all_of(donors, [](int64_t donor) { return donor < 0; }))
    return;
  BufferLifetimes lifetimes(function);
  BufferRoots roots;
  SmallVector<Reuse> reuses;
  DenseSet<Operation *> taken;
  Operation *returnOp = function.front().getTerminator();
  OpBuilder builder(returnOp);
  for (auto [result, donor] : llvm::zip(returnOp->getOpOperands(), donors)) {
    if (donor < 0)
      continue;
    BlockArgument argument = function.getArgument(donor);
    SmallVector<memref::AllocOp> allocs;
    roots.findReturnedAllocations(result.get(), allocs);
    for (memref::AllocOp alloc : allocs)
      if (Reuse reuse(argument, alloc, symbols);
          reuse.isSafe(lifetimes, roots) && taken.insert(alloc).second)
        reuses.push_back(reuse);
    // Before the rewrite, which relies on this.
    assertSameSizes(builder, argument, result);
  }
  for (Reuse &reuse : reuses)
    reuse.apply();
  stageCrossedResults(function, donors);
  // Scalar results have to be read last.
  for (Value result : returnOp->getOperands())
    if (auto load = result.getDefiningOp<memref::LoadOp>())
      load->moveBefore(returnOp);
}

/// Returns for each input of `launch` the parameter to use in its place, or
/// nothing if no input is also an output.
static FailureOr<std::vector<size_t>>
findSharedParameters(LaunchOp launch, TileKernelOp kernel) {
  std::vector<size_t> parameters;
  bool isShared = false;
  OperandRange outputs = launch.getOutputs();
  for (auto [i, input] : llvm::enumerate(launch.getInputs())) {
    size_t output = llvm::find(outputs, input) - outputs.begin();
    bool isOutput = output < outputs.size();
    if (isOutput && !haveOneParameterType(kernel, launch, i, output))
      return launch.emitOpError("passes one memref as input ")
             << i << " and output " << output
             << ", so the kernel must give them one type";
    parameters.push_back(isOutput ? launch.getInputs().size() + output : i);
    isShared |= isOutput;
  }
  return isShared ? parameters : std::vector<size_t>();
}

LogicalResult fuse::specialiseInPlaceLaunches(ModuleOp module,
                                              SymbolTable &symbols) {
  SmallVector<LaunchOp> launches;
  module.walk([&](LaunchOp launch) { launches.push_back(launch); });
  std::map<std::pair<StringRef, std::vector<size_t>>, TileKernelOp> copies;
  DenseSet<Operation *> replaced, needed;
  for (LaunchOp launch : launches) {
    auto kernel = symbols.lookup<TileKernelOp>(launch.getKernel());
    if (!kernel)
      continue;
    auto parameters = findSharedParameters(launch, kernel);
    if (failed(parameters))
      return failure();
    (parameters->empty() ? needed : replaced).insert(kernel);
    if (parameters->empty())
      continue;
    TileKernelOp &copy = copies[{kernel.getName(), *parameters}];
    if (!copy) {
      copy = kernel.clone();
      copy.setSymName((kernel.getName() + "_in_place").str());
      symbols.insert(copy, kernel->getIterator());
      for (auto [input, parameter] : llvm::enumerate(*parameters))
        if (input != parameter)
          copy.getArgument(input).replaceAllUsesWith(
              copy.getArgument(parameter));
    }
    launch.setKernel(copy.getName());
  }
  for (Operation *kernel : replaced)
    if (!needed.contains(kernel))
      symbols.erase(kernel);
  return success();
}
