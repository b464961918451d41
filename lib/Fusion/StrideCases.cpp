//===- StrideCases.cpp - An order for strides that only a call knows ------===//

#include "StrideCases.h"

#include "fuse-mlir/Dialect/BufferReuse.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// Positions among the inputs and then the outputs.
using Buffers = SmallVector<unsigned>;

static SmallVector<int64_t> getStrides(Type buffer) {
  return cast<MemRefType>(buffer).getStridesAndOffset().first;
}

static SmallVector<Type> getBufferTypes(KernelOp kernel) {
  return llvm::to_vector(
      llvm::concat<Type>(kernel.getInputTypes(), kernel.getOutputTypes()));
}

/// The rows of a matrix, and the channels of anything larger.
static unsigned getLikelyDim(Type buffer) {
  return cast<MemRefType>(buffer).getRank() == 2 ? 0 : 1;
}

static Type withUnitStride(Type type) {
  auto buffer = cast<MemRefType>(type);
  auto [strides, offset] = buffer.getStridesAndOffset();
  strides[getLikelyDim(type)] = 1;
  return MemRefType::Builder(buffer).setLayout(
      StridedLayoutAttr::get(type.getContext(), offset, strides));
}

/// The buffers of the highest rank whose types leave their order open.
static Buffers findOpenBuffers(KernelOp kernel) {
  auto isSettled = [](Operation &step) {
    auto block = dyn_cast<BlockOp>(step);
    return block ? block.getAxis() ||
                       isa_and_present<VirtualAttr>(block.getRefLayoutAttr())
                 : isa<ReduceOp, MatmulOp>(step);
  };
  if (llvm::any_of(*kernel.getBody(), isSettled))
    return {};
  Buffers open;
  int64_t rank = 2;
  for (auto [i, type] : llvm::enumerate(getBufferTypes(kernel))) {
    auto buffer = cast<MemRefType>(type);
    if (buffer.getRank() < rank || buffer.getDimSize(getLikelyDim(type)) == 1 ||
        !llvm::all_of(getStrides(type), ShapedType::isDynamic))
      continue;
    if (std::exchange(rank, buffer.getRank()) != buffer.getRank())
      open.clear();
    open.push_back(i);
  }
  return open;
}

/// Whether the operands' types allow the case, and need it.
static bool isPossible(LaunchOp launch, ArrayRef<unsigned> buffers) {
  size_t inputs = launch.getInputs().size();
  return llvm::all_of(buffers,
                      [&](unsigned i) {
                        Type type = launch.getOperand(i).getType();
                        SmallVector<int64_t> strides = getStrides(type);
                        int64_t stride = strides[getLikelyDim(type)];
                        return strides.back() != 1 &&
                               (stride == 1 || ShapedType::isDynamic(stride));
                      }) &&
         llvm::all_of(findUpdates(launch), [&](Update update) {
           return llvm::is_contained(buffers, update.first) ==
                  llvm::is_contained(buffers, inputs + update.second);
         });
}

static KernelOp specialise(KernelOp kernel, ArrayRef<unsigned> buffers,
                           SymbolTable &symbols) {
  SmallVector<Type> types = getBufferTypes(kernel);
  for (unsigned i : buffers)
    types[i] = withUnitStride(types[i]);
  size_t inputs = kernel.getInputs().size();
  Builder builder(kernel);
  KernelOp copy = kernel.clone();
  copy.setSymName((kernel.getSymName() + "_permuted").str());
  copy.setInputsAttr(
      builder.getTypeArrayAttr(ArrayRef(types).take_front(inputs)));
  copy.setOutputsAttr(
      builder.getTypeArrayAttr(ArrayRef(types).drop_front(inputs)));
  // The new strides may contradict a hint.
  AttrTypeReplacer unhint;
  unhint.addReplacement(
      [](FuseArg arg) -> Attribute { return withoutHint(arg); });
  unhint.recursivelyReplaceElementsIn(copy);
  symbols.insert(copy, kernel->getIterator());
  return copy;
}

/// Leaves `launch` as the other side of a branch.
static void addCase(LaunchOp launch, KernelOp copy,
                    ArrayRef<unsigned> buffers) {
  ImplicitLocOpBuilder builder(launch.getLoc(), launch);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  auto compareStride = [&](Value buffer, arith::CmpIPredicate predicate,
                           unsigned dim) -> Value {
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, buffer);
    return arith::CmpIOp::create(builder, predicate, metadata.getStrides()[dim],
                                 one);
  };
  Value first = launch.getOperand(buffers.front());
  Value applies = compareStride(first, arith::CmpIPredicate::ne,
                                getStrides(first.getType()).size() - 1);
  for (unsigned i : buffers)
    applies = arith::AndIOp::create(
        builder, applies,
        compareStride(launch.getOperand(i), arith::CmpIPredicate::eq,
                      getLikelyDim(first.getType())));
  auto branch = scf::IfOp::create(builder, applies, /*withElseRegion=*/true);

  for (auto [input, output] : findUpdates(launch))
    launch.getInputsMutable()[input].set(launch.getOutputs()[output]);
  builder.setInsertionPointToStart(branch.thenBlock());
  SmallVector<Value> operands = launch.getOperands();
  DenseMap<Value, Value> casts;
  for (unsigned i : buffers) {
    Value &cast = casts[operands[i]];
    if (!cast)
      cast = memref::CastOp::create(
          builder, withUnitStride(operands[i].getType()), operands[i]);
    operands[i] = cast;
  }
  auto special = cast<LaunchOp>(builder.clone(*launch));
  special->setOperands(operands);
  special.setKernel(copy.getSymName());
  launch->moveBefore(branch.elseYield());
}

void fuse::addStrideCases(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<LaunchOp> launches;
  module.walk([&](LaunchOp launch) {
    if (launch.hasPureBufferSemantics() &&
        launch->getParentOfType<ModuleOp>() == module)
      launches.push_back(launch);
  });

  std::map<std::pair<StringRef, Buffers>, KernelOp> copies;
  for (LaunchOp launch : launches) {
    auto kernel = symbols.lookup<KernelOp>(launch.getKernel());
    Buffers all = kernel ? findOpenBuffers(kernel) : Buffers();
    Buffers inputs = llvm::filter_to_vector(
        all, [&](unsigned i) { return i < launch.getInputs().size(); });
    if (inputs == all)
      inputs.clear();
    for (const Buffers &buffers : {all, inputs}) {
      if (buffers.empty() || !isPossible(launch, buffers))
        continue;
      KernelOp &copy = copies[{launch.getKernel(), buffers}];
      if (!copy)
        copy = specialise(kernel, buffers, symbols);
      addCase(launch, copy, buffers);
    }
  }
}
