//===- RefLayout.cpp - The order in which each block walks ----------------===//

#include "RefLayout.h"

#include "fuse-mlir/Fusion/Passes.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_INFERREFLAYOUTPASS
#include "fuse-mlir/Fusion/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// A read or write of a buffer.
struct Access {
  Operation *op;
  FuseArg buffer;
  /// The dimension along which neighbours lie closest, if any moves it.
  std::optional<unsigned> fastest;
  double bytes;
  /// Whether every dimension moves it, so that it orders them all.
  bool isComplete;
  /// Whether it has no map, no view and no broadcast.
  bool isPlain;
};
} // namespace

static const KernelModel::Buffer &getBuffer(KernelModel &model, FuseArg arg) {
  if (auto input = dyn_cast<InputAttr>(arg))
    return model.getBuffers()[input.getPosition()];
  return model.getBuffers()[model.getKernel().getInputs().size() +
                            cast<OutputAttr>(arg).getPosition()];
}

static SmallVector<Access> findAccesses(KernelModel &model, BlockOp block) {
  const IndexList &extents = model.getExtents(block);
  SmallVector<Access> accesses;
  block.walk([&](Operation *op) {
    FuseArg arg = getAccessedArg(op);
    if (!arg || !isa<InputAttr, OutputAttr>(getUnderlyingArg(arg)))
      return;
    FuseArg buffer = getUnderlyingArg(arg);
    bool isPlain = withoutHint(arg) == buffer && !op->getAttr("map") &&
                   model.getShape(buffer) == extents;
    Access access{
        op,           buffer,
        std::nullopt, double(getStorageBytes(getBuffer(model, buffer).element)),
        true,         isPlain};
    SmallVector<double> strides = model.estimateStrides(block, op);
    for (unsigned dim : orderByStrides(strides)) {
      if (extents[dim].is(1))
        continue;
      access.isComplete &= strides[dim] != 0;
      if (strides[dim] == 0)
        continue;
      access.fastest = dim;
      access.bytes *= model.estimate(extents[dim]);
    }
    accesses.push_back(access);
  });
  return accesses;
}

static void setArg(Operation *access, FuseArg arg) {
  if (auto read = dyn_cast<ReadOp>(access))
    read.setSourceAttr(arg);
  else
    cast<WriteOp>(access).setDestAttr(arg);
}

static void chooseOrder(BlockOp block, ArrayRef<Access> accesses,
                        bool remarks) {
  const Access *best = nullptr;
  double least = 0;
  DenseSet<FuseArg> seen;
  for (const Access &access : accesses) {
    // A ref layout follows the first access of its buffer, and is also the
    // shape of a block that states none.
    if (!seen.insert(access.buffer).second || !access.isComplete ||
        !(access.isPlain || block.getStaticExtents()))
      continue;
    double against = 0;
    for (const Access &other : accesses)
      if (other.fastest && other.fastest != access.fastest)
        against += other.bytes;
    if (!best || against < least) {
      best = &access;
      least = against;
    }
  }
  if (!best)
    return;
  block.setRefLayoutAttr(ConcreteAttr::get(block.getContext(), best->buffer));
  // The author's hints referred to no layout, and may contradict this one.
  for (const Access &access : accesses)
    setArg(access.op, withoutHint(getAccessedArg(access.op)));
  if (!remarks)
    return;
  double total = 0;
  for (const Access &access : accesses)
    total += access.bytes;
  emitRemark(block.getLoc())
      << "walks in the order of " << best->buffer << ", which leaves "
      << std::lround(100 * least / std::max(total, 1.0))
      << "% of the bytes against the grain";
}

static void addHints(KernelModel &model, BlockOp block,
                     ArrayRef<Access> accesses) {
  auto concrete = dyn_cast_if_present<ConcreteAttr>(block.getRefLayoutAttr());
  if (!concrete)
    return;
  FuseArg ref = withoutHint(concrete.getArg());
  for (const Access &access : accesses) {
    const KernelModel::Buffer &buffer = getBuffer(model, access.buffer);
    if (!access.isPlain || getAccessedArg(access.op) != access.buffer ||
        buffer.shape != getBuffer(model, ref).shape ||
        buffer.strides != getBuffer(model, ref).strides)
      continue;
    LayoutHint hint =
        access.buffer == ref ? LayoutHint::IsRef : LayoutHint::SameAsRef;
    MLIRContext *context = block.getContext();
    FuseArg hinted;
    if (auto input = dyn_cast<InputAttr>(access.buffer))
      hinted = InputAttr::get(context, input.getPosition(), hint);
    else
      hinted = OutputAttr::get(
          context, cast<OutputAttr>(access.buffer).getPosition(), hint);
    setArg(access.op, hinted);
  }
}

void fuse::inferRefLayouts(KernelModel &model, bool remarks) {
  // All steps share one walk, and so one width: an author's, if there is any.
  int64_t width = 1;
  for (const KernelModel::Buffer &buffer : model.getBuffers())
    width = std::max(width, bufferAlignment / getStorageBytes(buffer.element));
  for (BlockOp block : model.getKernel().getOps<BlockOp>())
    width = std::min<int64_t>(width, block.getWidth().value_or(width));

  for (BlockOp block : model.getKernel().getOps<BlockOp>()) {
    SmallVector<Access> accesses = findAccesses(model, block);
    if (!block.getRefLayout())
      chooseOrder(block, accesses, remarks);
    addHints(model, block, accesses);

    bool fits = llvm::any_of(model.getExtents(block), [&](IndexExpr extent) {
      return extent.getConstant().value_or(0) % width == 0;
    });
    if (block.getWidth() || accesses.empty() || !fits)
      continue;
    block.setWidth(width);
    if (remarks)
      emitRemark(block.getLoc())
          << "moves up to " << width << " element(s) at once";
  }
}

namespace {
struct InferRefLayout : fuse::impl::InferRefLayoutPassBase<InferRefLayout> {
  using Base::Base;

  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      KernelModel model(kernel);
      inferRefLayouts(model, remarks);
    }
  }
};
} // namespace
