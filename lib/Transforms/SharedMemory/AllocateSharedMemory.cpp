//===- AllocateSharedMemory.cpp - Offsets by live range -------------------===//
//
// Ops are numbered in program order, so a life is an interval. The two arms of
// a branch get disjoint numbers, and so may share bytes.
//
//===----------------------------------------------------------------------===//

#include "Accesses.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Target/Chip.h"
#include "fuse-mlir/Transforms/SharedMemory/Passes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_ALLOCATESHAREDMEMORYPASS
#include "fuse-mlir/Transforms/SharedMemory/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// From `first` to `last`, both included.
struct Interval {
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;

  void include(Interval other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
  bool overlaps(Interval other) const {
    return first <= other.last && other.first <= last;
  }
};

struct Buffer {
  SharedAllocOp op;
  int64_t bytes;
  Interval life = {};
  /// The first read after a write, before which a barrier has to stand.
  int64_t firstRead = INT64_MAX;
  int64_t offset = 0;

  /// Scopes run side by side, whatever their numbers say.
  bool coexistsWith(const Buffer &other) const {
    auto ours = op->getParentOfType<WarpScopeOp>();
    auto theirs = other.op->getParentOfType<WarpScopeOp>();
    return life.overlaps(other.life) || (ours && theirs && ours != theirs);
  }
  int64_t getEnd() const { return offset + bytes; }
};

/// The numbers of each op and of the ops inside it.
using Numbering = DenseMap<Operation *, Interval>;
} // namespace

static Numbering numberOps(Operation *kernel) {
  Numbering numbering;
  int64_t next = 0;
  kernel->walk([&](Operation *op, const WalkStage &stage) {
    numbering[op].include({next, next});
    ++next;
  });
  return numbering;
}

/// The outermost loop around `op` that is not around `limit`, or else `op`.
static Operation *getOutermostLoop(Operation *op, Operation *limit) {
  Operation *outermost = op;
  for (; !op->isProperAncestor(limit) && !isa<TileKernelOp>(op);
       op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op))
      outermost = op;
  return outermost;
}

/// The wait for all of its queue that is sure to follow `start`, or else the
/// kernel's end.
static Operation *findLanding(Operation *start) {
  Operation *op = start;
  while (op->getNextNode() || !isa<TileKernelOp>(op->getParentOp())) {
    op = op->getNextNode() ? op->getNextNode() : op->getParentOp();
    if (Wait wait = getWait(op);
        wait.queue == getQueue(start) && wait.keepsNothing)
      break;
  }
  return op;
}

static SmallVector<Buffer> findLives(TileKernelOp kernel,
                                     const Numbering &numbering) {
  llvm::MapVector<Value, Buffer> buffers;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto alloc = dyn_cast<SharedAllocOp>(op))
      buffers.insert({alloc, {alloc, alloc.getNumBytes()}});
    for (const Access &access : getAccesses(op)) {
      auto *entry = buffers.find(access.buffer);
      if (entry == buffers.end())
        continue;
      Buffer &buffer = entry->second;
      buffer.life.include(numbering.at(getOutermostLoop(op, buffer.op)));
      if (getQueue(op) != Queue::None) {
        // An access that outlasts its trip keeps the bytes for all of the loop.
        Operation *landing = findLanding(op);
        buffer.life.include(numbering.at(landing));
        buffer.life.include(numbering.at(getOutermostLoop(op, landing)));
      }
      // No barrier protects what mbarriers order from another buffer's use.
      if (isa<MBarrierInitOp, TmaLoadOp>(op))
        buffer.life.include(numbering.at(kernel));
      if (auto scope = op->getParentOfType<WarpScopeOp>();
          scope && !scope->isAncestor(buffer.op))
        buffer.life.include(numbering.at(scope->getParentOp()));
      if (!access.writes)
        buffer.firstRead = std::min(buffer.firstRead, numbering.at(op).first);
    }
  });
  return llvm::to_vector(llvm::make_second_range(buffers));
}

/// Lets small buffers live until the next barrier that another buffer needs,
/// and in a loop until that loop ends.
static void prolongSmallBuffers(MutableArrayRef<Buffer> buffers,
                                TileKernelOp kernel,
                                const Numbering &numbering) {
  for (Buffer &buffer : buffers) {
    if (buffer.bytes > smallBufferBytes || buffer.op->use_empty())
      continue;
    int64_t nextBarrier = numbering.at(kernel).last;
    for (const Buffer &other : buffers)
      if (other.life.first > buffer.life.last)
        nextBarrier = std::min(nextBarrier, other.firstRead);
    buffer.life.include({nextBarrier, nextBarrier});
    if (Operation *loop = getOutermostLoop(buffer.op, kernel);
        loop != buffer.op)
      buffer.life.include(numbering.at(loop));
  }
}

/// Assigns the offsets, and returns the bytes that all buffers take.
static int64_t place(MutableArrayRef<Buffer> buffers) {
  auto bySize = llvm::to_vector(llvm::make_pointer_range(buffers));
  llvm::sort(bySize, [](const Buffer *a, const Buffer *b) {
    return std::pair(-a->bytes, a) < std::pair(-b->bytes, b);
  });
  SmallVector<const Buffer *> byOffset;
  int64_t total = 0;
  for (Buffer *buffer : bySize) {
    buffer->offset = 0;
    for (const Buffer *other : byOffset)
      if (other->coexistsWith(*buffer) && other->offset < buffer->getEnd() &&
          buffer->offset < other->getEnd())
        buffer->offset =
            llvm::alignTo(other->getEnd(), buffer->op.getStartAlignment());
    byOffset.insert(llvm::partition_point(byOffset,
                                          [&](const Buffer *other) {
                                            return other->offset <
                                                   buffer->offset;
                                          }),
                    buffer);
    total = std::max(total, buffer->getEnd());
  }
  return total;
}

static void reportOverflow(TileKernelOp kernel, ArrayRef<Buffer> buffers,
                           int64_t total, const Chip &chip) {
  InFlightDiagnostic error = emitError(kernel.getLoc())
                             << "kernel @" << kernel.getName() << " needs "
                             << total << " bytes of shared memory, but "
                             << chip.name << " gives a block "
                             << chip.getMaxSharedBytesPerBlock();
  for (Buffer buffer : buffers)
    error.attachNote(buffer.op.getLoc())
        << buffer.op.getPurpose().value_or("buffer") << " of " << buffer.bytes
        << " bytes, at " << buffer.offset << " to " << buffer.getEnd();
  error.attachNote() << "buffers share bytes only if one's last use comes "
                        "before the other's first; use smaller tiles, or "
                        "fewer at a time";
}

namespace {
struct AllocateSharedMemory final
    : fuse::impl::AllocateSharedMemoryPassBase<AllocateSharedMemory> {
  using Base::Base;

  void runOnOperation() override {
    TileKernelOp kernel = getOperation();
    const Chip *target = lookupChipOrError(chip, kernel.getLoc());
    if (!target || failed(requireKnownBuffers(kernel)))
      return signalPassFailure();

    Numbering numbering = numberOps(kernel);
    SmallVector<Buffer> tight = findLives(kernel, numbering);
    SmallVector<Buffer> buffers = tight;
    prolongSmallBuffers(buffers, kernel, numbering);
    int64_t limit = target->getMaxSharedBytesPerBlock();
    if (place(buffers) > limit) {
      buffers = tight;
      if (int64_t total = place(buffers); total > limit) {
        reportOverflow(kernel, buffers, total, *target);
        return signalPassFailure();
      }
    }
    for (Buffer &buffer : buffers)
      buffer.op.setOffset(buffer.offset);
  }
};
} // namespace
