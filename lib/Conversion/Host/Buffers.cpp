//===- Buffers.cpp - Which memrefs share memory, and when it is in use ----===//

#include "Buffers.h"

#include "fuse-mlir/Analysis/Channels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// Appends the values that `use` may pass its memory on to.
static void appendReceivers(OpOperand &use, SetVector<Value> &aliases) {
  Operation *user = use.getOwner();
  Operation *parent = user->getParentOp();
  if (Channel channel = getChannel(use)) {
    aliases.insert_range(channel.receivers);
  } else {
    // A foreign op may hand the buffer back in any form but a number.
    Operation *owner = user->hasTrait<OpTrait::IsTerminator>() ? parent : user;
    for (Value result : owner->getResults())
      if (!result.getType().isIntOrIndexOrFloat())
        aliases.insert(result);
  }
}

SetVector<Value> fuse::getAliases(Value buffer) {
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t i = 0; i < aliases.size(); ++i)
    for (OpOperand &use : aliases[i].getUses())
      appendReceivers(use, aliases);
  return aliases;
}

static Value getYielded(Region &region, Value result) {
  return region.front().getTerminator()->getOperand(
      cast<OpResult>(result).getResultNumber());
}

Value BufferRoots::get(Value view) {
  while (isa_and_present<memref::CastOp, memref::ExpandShapeOp,
                         memref::CollapseShapeOp>(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  auto branch = view.getDefiningOp<scf::IfOp>();
  if (!branch)
    return view;
  if (Value known = roots.lookup(view))
    return known;
  Value root = get(getYielded(branch.getThenRegion(), view));
  if (root != get(getYielded(branch.getElseRegion(), view)))
    root = view;
  return roots[view] = root;
}

bool BufferRoots::findReturnedAllocations(
    Value value, SmallVectorImpl<memref::AllocOp> &found, Region *scope) {
  Value root = get(value);
  // What is made before a branch is made on the other path too.
  if (scope && !scope->isAncestor(root.getParentRegion()))
    return false;
  if (auto alloc = root.getDefiningOp<memref::AllocOp>()) {
    found.push_back(alloc);
    return true;
  }
  auto branch = root.getDefiningOp<scf::IfOp>();
  if (!branch)
    return false;
  bool isComplete = true;
  for (Region &arm : branch->getRegions())
    isComplete &= findReturnedAllocations(getYielded(arm, root), found, &arm);
  return isComplete;
}

BufferLifetimes::BufferLifetimes(func::FuncOp function) {
  int64_t position = 0;
  function->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      positions[op].begin = ++position;
    if (stage.isAfterAllRegions())
      positions[op].end = position;
  });
}

/// Whether `op` handles a memref without looking at its contents.
static bool ignoresContents(Operation *op) {
  if (isa<scf::YieldOp>(op))
    return isa<scf::IfOp>(op->getParentOp());
  return isa<memref::DimOp, memref::DeallocOp, ViewLikeOpInterface,
             memref::CollapseShapeOp, arith::SelectOp>(op);
}

SmallVector<BufferLifetimes::Access>
BufferLifetimes::getAccesses(Value buffer) const {
  SmallVector<Access> accesses;
  for (Value alias : getAliases(buffer)) {
    for (Operation *user : alias.getUsers()) {
      if (ignoresContents(user))
        continue;
      // A buffer must outlast the loops that it enters or is carried round.
      Operation *span = isa<scf::YieldOp, scf::ConditionOp>(user)
                            ? user->getParentOp()
                            : user;
      for (Operation *outer = span->getParentOp();
           !outer->isAncestor(buffer.getParentBlock()->getParentOp());
           outer = outer->getParentOp())
        if (!isa<scf::IfOp>(outer))
          span = outer;
      accesses.push_back({user, positions.at(span), span != user});
    }
  }
  return accesses;
}

Interval BufferLifetimes::getLiveRange(Value buffer) const {
  Interval range;
  for (const Access &access : getAccesses(buffer))
    range = {std::min(range.begin, access.interval.begin),
             std::max(range.end, access.interval.end)};
  return range;
}

Value fuse::createViewLike(OpBuilder &builder, Value buffer,
                           memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (buffer.getType() == type && type.hasStaticShape())
    return buffer;

  Location loc = alloc.getLoc();
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes();
  SmallVector<int64_t> staticStrides = type.getStridesAndOffset().first;
  SmallVector<OpFoldResult> strides(type.getRank());
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    if (ShapedType::isStatic(staticStrides[dim])) {
      strides[dim] = builder.getIndexAttr(staticStrides[dim]);
      continue;
    }
    Value inner = getValueOrCreateConstantIndexOp(builder, loc, sizes[dim + 1]);
    strides[dim] = builder.createOrFold<arith::MulIOp>(
        loc, inner,
        getValueOrCreateConstantIndexOp(builder, loc, strides[dim + 1]));
  }
  return memref::ReinterpretCastOp::create(
      builder, loc, type, buffer, builder.getIndexAttr(0), sizes, strides);
}

Value fuse::createCopy(OpBuilder &builder, Location loc, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(memref::DimOp::create(builder, loc, buffer, dim));
  Value copy = memref::AllocOp::create(builder, loc, type, sizes);
  memref::CopyOp::create(builder, loc, buffer, copy);
  return copy;
}
