//===- RefLayout.cpp - The order in which each block walks ----------------===//

#include "RefLayout.h"

#include "StrideCases.h"
#include "fuse-mlir/Analysis/Trace.h"
#include "fuse-mlir/Fusion/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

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
  /// Whether neighbours along `fastest` are neighbours in memory.
  bool isContiguous = false;
};
} // namespace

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
        std::nullopt, double(getStorageBytes(model.getBuffer(buffer).element)),
        true,         isPlain};
    SmallVector<double> strides = model.estimateStrides(block, op);
    for (unsigned dim : orderByStrides(strides)) {
      if (extents[dim].is(1))
        continue;
      access.isComplete &= strides[dim] != 0;
      if (strides[dim] == 0)
        continue;
      access.fastest = dim;
      access.isContiguous = strides[dim] == 1;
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
    std::optional<unsigned> fastest =
        block.getAxis() ? block.getAxis() : access.fastest;
    for (const Access &other : accesses)
      if (other.fastest && other.fastest != fastest)
        against += other.bytes;
    if (!best || against < least ||
        (best->fastest != fastest && access.fastest == fastest &&
         block.getAxis())) {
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
                     ArrayRef<Access> accesses, bool remarks) {
  auto concrete = dyn_cast_if_present<ConcreteAttr>(block.getRefLayoutAttr());
  if (!concrete)
    return;
  FuseArg ref = withoutHint(concrete.getArg());
  for (const Access &access : accesses) {
    const KernelModel::Buffer &buffer = model.getBuffer(access.buffer);
    if (!access.isPlain || getAccessedArg(access.op) != access.buffer ||
        buffer.shape != model.getBuffer(ref).shape ||
        buffer.strides != model.getBuffer(ref).strides)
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
    if (remarks)
      emitRemark(access.op->getLoc())
          << "has the hint '" << stringifyLayoutHint(hint) << "', since it "
          << (hint == LayoutHint::IsRef
                  ? "is the ref layout"
                  : "has the shape and the strides of the ref layout");
  }
}

namespace {
/// All steps share one walk, and so one width.
struct Width {
  int64_t elements;
  std::string reason;
};
} // namespace

static Width findWidest(KernelModel &model) {
  Width width{1, "the kernel has no buffer"};
  for (const KernelModel::Buffer &buffer : model.getBuffers())
    if (int64_t elements = bufferAlignment / getStorageBytes(buffer.element);
        elements > width.elements)
      width = {elements,
               llvm::formatv("that is {0} bytes of {1}, the narrowest element",
                             bufferAlignment, buffer.element)};
  for (BlockOp block : model.getKernel().getOps<BlockOp>())
    if (block.getWidth() && *block.getWidth() < width.elements)
      width = {*block.getWidth(), "another block has that width"};
  return width;
}

static void chooseWidth(KernelModel &model, BlockOp block, const Width &width,
                        bool remarks) {
  ArrayRef<IndexExpr> extents = model.getExtents(block);
  if (block.getAxis())
    extents = extents.slice(*block.getAxis(), 1);
  bool divides = llvm::any_of(extents, [&](IndexExpr extent) {
    return extent.getConstant().value_or(0) % width.elements == 0;
  });
  if (divides)
    block.setWidth(width.elements);
  if (remarks)
    emitRemark(block.getLoc())
        << "moves up to " << width.elements << " element(s) at once"
        << (divides ? "" : ", and a tail one by one") << ": " << width.reason;
}

void fuse::inferRefLayouts(KernelModel &model, bool remarks) {
  KernelOp kernel = model.getKernel();
  SmallVector<BlockOp> needWidth;
  bool isContiguous = false;
  for (BlockOp block : kernel.getOps<BlockOp>()) {
    SmallVector<Access> accesses = findAccesses(model, block);
    if (!block.getRefLayout())
      chooseOrder(block, accesses, remarks);
    addHints(model, block, accesses, remarks);
    isContiguous |= llvm::any_of(accesses, std::mem_fn(&Access::isContiguous));
    if (!block.getWidth() && !accesses.empty())
      needWidth.push_back(block);
  }

  // Reductions and products have accesses of their own.
  isContiguous |=
      !kernel.getOps<ReduceOp>().empty() || !kernel.getOps<MatmulOp>().empty();
  Width width =
      isContiguous
          ? findWidest(model)
          : Width{1, "no access has its neighbours next to it in memory"};
  for (BlockOp block : needWidth)
    chooseWidth(model, block, width, remarks);
}

/// Static sizes settle the width of indices. Dynamic ones leave it to the host.
static void chooseIndexBits(KernelModel &model, bool remarks) {
  KernelOp kernel = model.getKernel();
  int64_t largest = 0;
  IndexExpr dynamic;
  for (const Walk &walk : partitionKernel(model)) {
    for (IndexExpr bound : Trace(model, walk).getIndexBounds()) {
      if (std::optional<int64_t> value = bound.getConstant())
        largest = std::max(largest, *value < 0 ? INT64_MAX : *value);
      else if (!dynamic || model.estimate(bound) > model.estimate(dynamic))
        dynamic = bound;
    }
  }
  if (model.isTooLarge())
    return;
  bool isWide = largest > max32BitIndex;
  if (isWide || !dynamic)
    kernel.setIndexBits(isWide ? 64 : 32);
  if (!remarks)
    return;
  InFlightDiagnostic remark = emitRemark(kernel.getLoc());
  if (isWide)
    remark << "takes 64-bit indices, since they may reach " << largest
           << ", and 32 bits allow " << max32BitIndex;
  else if (!dynamic)
    remark << "takes 32-bit indices, since none exceeds " << largest;
  else
    remark << "takes 32-bit indices in each launch where they stay within "
           << max32BitIndex << ", and 64-bit ones otherwise; they reach about "
           << model.describe(dynamic);
}

namespace {
struct InferRefLayout : fuse::impl::InferRefLayoutPassBase<InferRefLayout> {
  using Base::Base;

  void runOnOperation() override {
    addStrideCases(getOperation());
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      KernelModel model(kernel);
      inferRefLayouts(model, remarks);
      if (!kernel.getIndexBits())
        chooseIndexBits(model, remarks);
    }
  }
};
} // namespace
