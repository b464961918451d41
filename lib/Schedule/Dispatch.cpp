//===- Dispatch.cpp - Host code that picks a variant ----------------------===//

#include "Dispatch.h"

#include "fuse-mlir/Analysis/AccessChecks.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fuse;
using Predicate = arith::CmpIPredicate;

namespace {
class Dispatcher {
public:
  Dispatcher(LaunchOp launch, KernelModel &model, const Chip &chip)
      : launch(launch), model(model), chip(chip),
        builder(launch.getLoc(), launch),
        isOnTensors(launch.getNumResults() != 0 ||
                    llvm::any_of(launch.getInputs().getTypes(),
                                 llvm::IsaPred<TensorType>)) {}

  void checkRequirements();
  SmallVector<Value> allocateStoredLocals();
  void release(ValueRange buffers);
  /// Takes and gives the outputs.
  SmallVector<Value> choose(ArrayRef<Variant> variants, ValueRange outputs);

private:
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value getDim(Value buffer, int64_t dim);
  Value getSymbol(const IndexAtom *symbol);
  Value evaluate(IndexExpr expr);
  Value test(const Condition &condition);
  void require(Value holds, Location loc, const Twine &fault);
  Value allocate(MemRefType type, ValueRange dynamicSizes);
  Value countTiles(const Step &step, const TraceAxis &axis);
  Value countChunks(const Step &step);
  Value countBlocks(const Step &step, Value chunks);
  /// The elements of each scratch buffer.
  Value countScratch(const Step &step, Value chunks);
  Value allocateScratch(const Step &step, Value chunks, Type element);
  SmallVector<Value> run(const Variant &variant, ValueRange outputs);
  SmallVector<Value> run(const Step &step, Value chunks, ValueRange inputs,
                         ValueRange outputs);

  LaunchOp launch;
  KernelModel &model;
  const Chip &chip;
  ImplicitLocOpBuilder builder;
  bool isOnTensors;
};
} // namespace

Value Dispatcher::getDim(Value buffer, int64_t dim) {
  return isOnTensors ? builder.createOrFold<tensor::DimOp>(buffer, dim)
                     : builder.createOrFold<memref::DimOp>(buffer, dim);
}

Value Dispatcher::getSymbol(const IndexAtom *symbol) {
  using Kind = SizeSource::Kind;
  const SizeSource &source = *model.getSource(symbol);
  auto getWhole = [&]() -> Value {
    if (source.kind == Kind::Size)
      return launch.getSizes()[source.position];
    if (source.kind == Kind::Scalar)
      return launch.getScalars()[source.position];
    Value buffer = launch.getOperand(source.position);
    if (source.kind == Kind::Dim)
      return getDim(buffer, source.dim);
    if (!isOnTensors) {
      auto metadata = memref::ExtractStridedMetadataOp::create(builder, buffer);
      return source.kind == Kind::Stride
                 ? Value(metadata.getStrides()[source.dim])
                 : Value(metadata.getOffset());
    }
    // A tensor is dense.
    Value value = constant(source.kind == Kind::Stride ? 1 : 0);
    for (int64_t dim = source.dim + 1;
         dim < cast<ShapedType>(buffer.getType()).getRank(); ++dim)
      value = builder.createOrFold<arith::MulIOp>(value, getDim(buffer, dim));
    return value;
  };
  return builder.createOrFold<arith::DivSIOp>(getWhole(),
                                              constant(source.factor));
}

Value Dispatcher::evaluate(IndexExpr expr) {
  return materializeIndex(builder, expr, [&](const IndexAtom *symbol) {
    return getSymbol(symbol);
  });
}

void Dispatcher::require(Value holds, Location loc, const Twine &fault) {
  if (!matchPattern(holds, m_One()))
    cf::AssertOp::create(builder, loc, holds,
                         ("kernel @" + launch.getKernel() + " " + fault).str());
}

void Dispatcher::checkRequirements() {
  for (auto [lhs, rhs, op] : model.getRequirements())
    require(builder.createOrFold<arith::CmpIOp>(Predicate::eq, evaluate(lhs),
                                                evaluate(rhs)),
            op->getLoc(),
            "needs " + model.describe(lhs) + " to equal " +
                model.describe(rhs));
  for (const HostCheck &check : model.getChecks().getHostChecks()) {
    Value holds =
        arith::ConstantOp::create(builder, builder.getBoolAttr(false));
    for (IndexExpr margin : check.margins)
      holds = builder.createOrFold<arith::OrIOp>(
          builder.createOrFold<arith::CmpIOp>(Predicate::sge, evaluate(margin),
                                              constant(0)),
          holds);
    require(holds, check.loc, check.fault);
  }
}

Value Dispatcher::allocate(MemRefType type, ValueRange dynamicSizes) {
  if (!isOnTensors)
    return memref::AllocOp::create(builder, type, dynamicSizes);
  return tensor::EmptyOp::create(builder, type.getShape(),
                                 type.getElementType(), dynamicSizes);
}

void Dispatcher::release(ValueRange buffers) {
  if (!isOnTensors)
    for (Value buffer : buffers)
      memref::DeallocOp::create(builder, buffer);
}

SmallVector<Value> Dispatcher::allocateStoredLocals() {
  size_t count = model.getMemory().storedLocals;
  SmallVector<Type> types = model.getKernel().getOutputTypes();
  SmallVector<Value> buffers;
  for (auto [type, buffer] :
       llvm::zip_equal(ArrayRef(types).take_back(count),
                       model.getBuffers().take_back(count))) {
    SmallVector<Value> sizes;
    for (auto [dim, size] : llvm::enumerate(buffer.shape))
      if (cast<MemRefType>(type).isDynamicDim(dim))
        sizes.push_back(evaluate(size));
    buffers.push_back(allocate(cast<MemRefType>(type), sizes));
  }
  return buffers;
}

Value Dispatcher::test(const Condition &condition) {
  using Kind = Condition::Kind;
  auto getMagnitude = [&](const IndexAtom *symbol) -> Value {
    Value value = getSymbol(symbol);
    if (symbol->nonNegative)
      return value;
    // Capped, so that a wild scalar cannot make the product wrap.
    Value negated = arith::SubIOp::create(builder, constant(0), value);
    return arith::MinUIOp::create(
        builder, arith::MaxSIOp::create(builder, value, negated),
        constant(condition.limit + 1));
  };
  Value value = condition.kind == Kind::FitsIndex
                    ? materializeIndex(builder, condition.value, getMagnitude)
                    : evaluate(condition.value);
  Value limit = constant(condition.limit);
  if (condition.kind == Kind::MultipleOf)
    return arith::CmpIOp::create(builder, Predicate::eq,
                                 arith::RemSIOp::create(builder, value, limit),
                                 constant(0));
  return arith::CmpIOp::create(builder,
                               condition.kind == Kind::AtLeast ? Predicate::sge
                               : condition.kind == Kind::Equal ? Predicate::eq
                                                               : Predicate::sle,
                               value, limit);
}

Value Dispatcher::countTiles(const Step &step, const TraceAxis &axis) {
  return evaluate(axis.vectors.ceilDiv(step.getTiling()[axis].vectors));
}

Value Dispatcher::countChunks(const Step &step) {
  if (step.product)
    return constant(step.product->chunks);
  if (std::optional<int64_t> chunks = getStaticChunks(step))
    return constant(*chunks);
  Value chunks = constant(1);
  for (const TraceAxis *axis : getTiledAxes(step.getTrace()))
    chunks =
        builder.createOrFold<arith::MaxSIOp>(chunks, countTiles(step, *axis));
  if (step.getTrace().getWalk().phase != Phase::Partial)
    return chunks;
  Value blocks = builder.createOrFold<arith::MaxSIOp>(
      countTiles(step, step.getTrace().getOuterAxis()), constant(1));
  Value wanted = builder.createOrFold<arith::CeilDivSIOp>(
      constant(getSplitBlocks(chip)), blocks);
  return builder.createOrFold<arith::MinSIOp>(chunks, wanted);
}

Value Dispatcher::countBlocks(const Step &step, Value chunks) {
  const Trace &trace = step.getTrace();
  Value blocks = countTiles(step, trace.getOuterAxis());
  if (step.getPhase() != Phase::Combine)
    blocks = builder.createOrFold<arith::MulIOp>(blocks, chunks);
  if (IndexExpr batches = trace.getWalk().batchExtent)
    blocks = builder.createOrFold<arith::MulIOp>(blocks, evaluate(batches));
  if (!step.product)
    return blocks;
  blocks = builder.createOrFold<arith::MulIOp>(
      blocks, countTiles(step, trace.getInnerAxis()));
  return step.product->isPersistent()
             ? builder.createOrFold<arith::MinSIOp>(
                   blocks, constant(chip.multiprocessors))
             : blocks;
}

Value Dispatcher::countScratch(const Step &step, Value chunks) {
  const ProductPlan *product = step.product.get();
  if (product && product->kernel.scores)
    return builder.createOrFold<arith::MulIOp>(
        countBlocks(step, chunks), constant(product->getStateSize()));
  const Trace &trace = step.getTrace();
  IndexExpr perChunk = trace.getOuterAxis().extent;
  if (product)
    perChunk =
        perChunk * trace.getInnerAxis().extent * trace.getWalk().batchExtent;
  return builder.createOrFold<arith::MulIOp>(chunks, evaluate(perChunk));
}

static bool hasDynamicStrides(KernelOp kernel) {
  return llvm::any_of(
      llvm::concat<Type>(kernel.getInputTypes(), kernel.getOutputTypes()),
      [](Type type) {
        auto layout =
            dyn_cast<StridedLayoutAttr>(cast<MemRefType>(type).getLayout());
        return layout && !layout.hasStaticLayout();
      });
}

Value Dispatcher::allocateScratch(const Step &step, Value chunks,
                                  Type element) {
  if (step.product || !hasDynamicStrides(model.getKernel())) {
    auto [shape, sizes] =
        decomposeMixedValues(getAsOpFoldResult(countScratch(step, chunks)));
    return allocate(MemRefType::get(shape, element), sizes);
  }
  // The workspace is planned from sizes alone, but strides have chosen this
  // variant. It has at most one tile of results to a multiprocessor.
  const TraceAxis &outer = step.getTrace().getOuterAxis();
  int64_t blocks = getSplitBlocks(chip) + chip.multiprocessors;
  return allocate(
      MemRefType::get(blocks * step.getTiling()[outer].vectors * outer.width,
                      element),
      {});
}

SmallVector<Value> Dispatcher::run(const Step &step, Value chunks,
                                   ValueRange inputs, ValueRange outputs) {
  Value grid = countBlocks(step, chunks);
  SmallVector<Value> scalars = launch.getScalars();
  for (IndexExpr size : step.parameters)
    scalars.push_back(builder.createOrFold<arith::IndexCastOp>(
        step.getTrace().getIndexType(), size ? evaluate(size) : chunks));
  TileKernelOp kernel = step.kernel;
  auto started = LaunchOp::create(builder, kernel.getSymName(),
                                  ValueRange(grid), inputs, outputs, scalars);
  return isOnTensors ? ValueRange(started.getResults()) : outputs;
}

SmallVector<Value> Dispatcher::run(const Variant &variant, ValueRange outputs) {
  const Step &first = variant.steps.front();
  Value chunks = countChunks(first);
  if (variant.steps.size() == 1)
    return run(first, chunks, launch.getInputs(), outputs);

  SmallVector<Value> written = outputs;
  for (Type element : first.getScratchTypes())
    written.push_back(allocateScratch(first, chunks, element));
  written = run(first, chunks, launch.getInputs(), written);
  ValueRange scratch = ValueRange(written).drop_front(outputs.size());
  SmallVector<Value> inputs = launch.getInputs();
  llvm::append_range(inputs, scratch);
  SmallVector<Value> results =
      run(variant.steps.back(), chunks, inputs,
          ValueRange(written).take_front(outputs.size()));
  release(scratch);
  return results;
}

SmallVector<Value> Dispatcher::choose(ArrayRef<Variant> variants,
                                      ValueRange outputs) {
  Value applies;
  for (const Condition &condition : variants.front().conditions) {
    Value holds = test(condition);
    applies = applies ? arith::AndIOp::create(builder, applies, holds) : holds;
  }
  if (variants.size() == 1) {
    if (applies)
      require(applies, launch.getLoc(),
              "has 'index_bits 32', too few for these sizes");
    return run(variants.front(), outputs);
  }

  auto branch =
      scf::IfOp::create(builder, isOnTensors ? TypeRange(outputs) : TypeRange(),
                        applies, /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (bool isTaken : {true, false}) {
    builder.setInsertionPointToEnd(isTaken ? branch.thenBlock()
                                           : branch.elseBlock());
    SmallVector<Value> results = isTaken
                                     ? run(variants.front(), outputs)
                                     : choose(variants.drop_front(), outputs);
    scf::YieldOp::create(builder,
                         isOnTensors ? ValueRange(results) : ValueRange());
  }
  builder.setInsertionPointAfter(branch);
  return isOnTensors ? ValueRange(branch.getResults()) : outputs;
}

void fuse::checkSizes(LaunchOp launch, KernelModel &model, const Chip &chip) {
  Dispatcher(launch, model, chip).checkRequirements();
}

void fuse::dispatch(LaunchOp launch, KernelModel &model,
                    ArrayRef<Variants> walks, const Chip &chip) {
  Dispatcher dispatcher(launch, model, chip);
  for (auto [input, output] : model.getMemory().updates)
    launch.getInputsMutable()[input].set(launch.getOutputs()[output]);
  SmallVector<Value> stored = dispatcher.allocateStoredLocals();
  SmallVector<Value> outputs = launch.getOutputs();
  outputs.append(stored);
  for (const Variants &variants : walks)
    outputs = dispatcher.choose(variants, outputs);
  dispatcher.release(stored);
  launch.replaceAllUsesWith(
      ArrayRef(outputs).take_front(launch.getNumResults()));
  launch.erase();
}
