//===- StoredLocals.cpp - Reductions that get a launch of their own -------===//
//
// One launch has no way to share a result between thread blocks. So a reduction
// inside another, or across the rows of its reader, is a loop in every thread,
// and one that a few long rows read back keeps the chip nearly idle.
//
//===----------------------------------------------------------------------===//

#include "StoredLocals.h"

#include "fuse-mlir/Analysis/Contraction.h"

using namespace mlir;
using namespace mlir::fuse;

Partition::Partition(KernelOp kernel, KernelModel::Memory memory)
    : model(std::make_unique<KernelModel>(kernel, std::move(memory))),
      walks(partitionKernel(*model)) {}

namespace {
struct Appraisal {
  double cost = 0;
  /// Reductions and matmuls, in no order.
  SmallPtrSet<Operation *, 4> suspects;
};
} // namespace

static SmallVector<Attribute> getDests(Operation *step) {
  if (auto reduce = dyn_cast<ReduceOp>(step))
    return llvm::to_vector(reduce.getDests());
  return {cast<MatmulOp>(step).getDest()};
}

static Appraisal appraise(const Partition &partition) {
  // A loop of this length costs a thread less than a launch does.
  constexpr double shortLoop = 32;
  KernelModel &model = *partition.model;
  Appraisal appraisal;
  for (const Walk &walk : partition.walks) {
    if (std::optional<ProductKernel> product = findProduct(model, walk)) {
      appraisal.cost += estimateCost(model, *product).getTotal();
      continue;
    }
    Trace trace(model, walk);
    appraisal.cost += estimateCost(trace).getTotal();
    for (auto [step, axis] : trace.getReducedAxes()) {
      double extent = model.estimate(axis->extent);
      IndexList results = model.getShape(getDests(step).front());
      bool isRepeated = model.estimate(walk.outerExtent) >
                        model.estimate(model.getAlgebra().product(results));
      if (axis->depth > 1 || isRepeated
              ? extent > shortLoop
              : extent > splitThreshold && !isSplittable(trace))
        appraisal.suspects.insert(step);
    }
  }
  if (model.isTooLarge())
    appraisal.cost = std::numeric_limits<double>::infinity();
  return appraisal;
}

static Type getElementType(KernelModel &model, FuseArg arg) {
  if (auto literal = dyn_cast<LiteralAttr>(arg))
    return literal.getValue().getType();
  if (auto scalar = dyn_cast<ScalarAttr>(arg))
    return model.getKernel().getScalarTypes()[scalar.getPosition()];
  if (isa<ScalarShapeAttr>(arg))
    return IndexType::get(arg.getContext());
  if (!isa<LocalAttr>(arg))
    return model.getBuffer(getUnderlyingArg(arg)).element;
  return TypeSwitch<Operation *, Type>(model.getWriter(arg))
      .Case([](WriteOp write) { return write.getValue().getType(); })
      .Case([](MatmulOp matmul) { return matmul.getElementType(); })
      .Case([&](ReduceOp reduce) {
        size_t place =
            llvm::find(reduce.getDests(), arg) - reduce.getDests().begin();
        return getElementType(model, cast<FuseArg>(reduce.getInits().value_or(
                                         reduce.getSources())[place]));
      });
}

/// Adds a block that writes the results of `step` to new outputs, which the
/// later steps then read in their place. `step` is in `copy`, and `model` is
/// that of the kernel from which it was copied.
static void store(KernelModel &model, KernelOp copy, Operation *step) {
  ImplicitLocOpBuilder builder(step->getLoc(), step->getContext());
  builder.setInsertionPointAfter(step);
  auto block =
      BlockOp::create(builder, ValueRange(), nullptr, nullptr, nullptr);
  builder.createBlock(&block.getRegion());

  SmallVector<Type> outputs = copy.getOutputTypes();
  for (Attribute dest : getDests(step)) {
    auto local = cast<FuseArg>(dest);
    auto output = OutputAttr::get(builder.getContext(), outputs.size());
    Type element = getElementType(model, local);
    outputs.push_back(MemRefType::get(
        llvm::map_to_vector(model.getShape(local),
                            [](IndexExpr size) {
                              return size.getConstant().value_or(
                                  ShapedType::kDynamic);
                            }),
        element));
    WriteOp::create(
        builder, ReadOp::create(builder, element, local, nullptr, ValueRange()),
        output, nullptr, ValueRange());

    AttrTypeReplacer replacer;
    replacer.addReplacement([&](LocalAttr named) -> Attribute {
      return named == local ? Attribute(output) : named;
    });
    for (Operation *later = block->getNextNode(); later;
         later = later->getNextNode())
      replacer.recursivelyReplaceElementsIn(later);
  }
  copy.setOutputsAttr(builder.getTypeArrayAttr(outputs));
}

static bool isStored(KernelModel &model, Operation *step) {
  auto next = dyn_cast_if_present<BlockOp>(step->getNextNode());
  return next && llvm::any_of(next.getOps<WriteOp>(), [&](WriteOp write) {
           return model.isStoredLocal(write.getDest());
         });
}

/// Stores the first suspect, since the others may be slow only through it.
static std::optional<Partition> storeFirst(const Partition &partition,
                                           const Appraisal &appraisal) {
  KernelModel &model = *partition.model;
  for (Operation &step : *model.getKernel().getBody()) {
    if (!appraisal.suspects.contains(&step) || isStored(model, &step))
      continue;
    IRMapping mapping;
    OwningOpRef<KernelOp> copy(
        cast<KernelOp>(model.getKernel()->clone(mapping)));
    store(model, *copy, mapping.lookup(&step));
    KernelModel::Memory memory = model.getMemory();
    memory.storedLocals += getDests(&step).size();
    Partition result(*copy, std::move(memory));
    result.copy = std::move(copy);
    return result;
  }
  return std::nullopt;
}

Partition fuse::partitionAtLeastCost(KernelOp kernel,
                                     ArrayRef<Update> updates) {
  std::optional<Partition> trial(
      std::in_place, kernel, KernelModel::Memory{llvm::to_vector(updates), 0});
  // Fusion has weighed this for the kernels that it reports on.
  if (kernel->hasAttr("fuse.report") ||
      (kernel.getOps<ReduceOp>().empty() && kernel.getOps<MatmulOp>().empty()))
    return std::move(*trial);

  std::optional<Partition> best;
  double least = 0;
  while (trial) {
    Appraisal appraisal = appraise(*trial);
    std::optional<Partition> next = storeFirst(*trial, appraisal);
    if (!best || appraisal.cost < least) {
      best = std::move(trial);
      least = appraisal.cost;
    }
    trial = std::move(next);
  }
  return std::move(*best);
}
