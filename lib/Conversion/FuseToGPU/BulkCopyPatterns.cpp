//===- BulkCopyPatterns.cpp - TMA and mbarriers ---------------------------===//
//
// An arrival of the dialect is several of the hardware's, as many as each
// scope's warps divide. So every warp can arrive for itself, with its share.
// One thread of the scope's first warp starts all copies and waits for them.
//
//===----------------------------------------------------------------------===//

#include "InlinePtx.h"
#include "TensorMaps.h"
#include "TileConverter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

static Value isZero(ThreadBuilder &builder, Value value) {
  return builder.compare(arith::CmpIPredicate::eq, value, builder.i32(0));
}

/// `@guard opcode [address], operand`.
static void update(ThreadBuilder &builder, Value guard, StringRef opcode,
                   Address address, int64_t operand) {
  InlinePtx ptx(builder);
  std::string text = "@" + ptx.addInput(guard);
  text +=
      llvm::formatv(" {0} {1}, {2};", opcode, ptx.addAddress(address), operand);
  ptx.build(text, /*touchesChangingMemory=*/true);
}

static void arrive(ThreadBuilder &builder, Value guard, Address mbarrier,
                   int64_t count) {
  update(builder, guard, "mbarrier.arrive.shared::cta.b64 _,", mbarrier, count);
}

static void issue(ThreadBuilder &builder, Value leader,
                  const Twine &instruction) {
  InlinePtx ptx(builder);
  std::string guard = ptx.addInput(leader);
  ptx.build(("@" + guard + " " + instruction + ";").str(),
            /*touchesChangingMemory=*/true);
}

template <typename Op, typename Adaptor>
static Address getMBarrier(ThreadBuilder &builder, Op op, Adaptor adaptor) {
  Buffer buffer(op.getMbarriers(), adaptor.getMbarriers());
  return {buffer.getAddress(builder, builder.resize(adaptor.getIndex().front(),
                                                    builder.getI32Type()))};
}

/// Copies the window panel by panel. Only a load has an mbarrier.
static void copyPanels(ThreadBuilder &builder, Value leader, Value map,
                       int64_t columns, ArrayRef<ValueRange> globalOffsets,
                       const Buffer &shared, ArrayRef<ValueRange> sharedOffsets,
                       std::optional<Address> mbarrier) {
  Address start = {shared.getPanelAddress(
      builder, shared.narrow(builder, getScalars(sharedOffsets)))};
  auto corner =
      llvm::map_to_vector(llvm::reverse(globalOffsets), [&](ValueRange offset) {
        return builder.resize(offset.front(), builder.getI32Type());
      });
  int64_t width =
      shared.getSwizzleBytes() / getStorageBytes(shared.getElementType());
  for (int64_t panel : llvm::seq(columns / width)) {
    InlinePtx ptx(builder);
    std::string guard = ptx.addInput(leader);
    std::string near = ptx.addAddress(start + panel * shared.getPanelBytes());
    auto coordinates = llvm::map_to_vector(
        corner, [&](Value value) { return ptx.addInput(value); });
    std::string far = llvm::formatv("[{0}, {1}]", ptx.addInput(map),
                                    formatRegisters(coordinates));
    std::string text =
        llvm::formatv("@{0} cp.async.bulk.tensor.{1}d.", guard, corner.size());
    if (mbarrier)
      text += llvm::formatv(
          "shared::cluster.global.mbarrier::complete_tx::bytes {0}, {1}, {2};",
          near, far, ptx.addAddress(*mbarrier));
    else
      text +=
          llvm::formatv("global.shared::cta.bulk_group {0}, {1};", far, near);
    ptx.build(text, /*touchesChangingMemory=*/true);
    corner.front() =
        builder.binary<arith::AddIOp>(corner.front(), builder.i32(width));
  }
}

namespace {
struct LowerMBarrierInit final : TilePattern<MBarrierInitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(MBarrierInitOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getMbarriers(), adaptor.getMbarriers());
    int64_t count = buffer.getType().getNumElements();
    for (int64_t first = 0; first < count;
         first += tiles.getNumWarps() * kLanesPerWarp) {
      Value index = builder.materialize({builder.getThreadId(), first},
                                        builder.getI32Type());
      Value exists =
          builder.compare(arith::CmpIPredicate::ult, index, builder.i32(count));
      update(builder, exists, "mbarrier.init.shared::cta.b64",
             {buffer.getAddress(builder, index)},
             op.getArrivals() * tiles.getArrivalWeight());
    }
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerMBarrierArrive final : TilePattern<MBarrierArriveOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(MBarrierArriveOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    NVVM::SyncWarpOp::create(builder, builder.i32(-1));
    Value isFirstLane =
        isZero(builder, builder.getThreadDigit(1, kLanesPerWarp));
    arrive(builder, isFirstLane, getMBarrier(builder, op, adaptor),
           tiles.getArrivalWeight() / tiles.getNumWarps());
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerMBarrierWait final : TilePattern<MBarrierWaitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(MBarrierWaitOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Value phase =
        builder.resize(adaptor.getPhase().front(), builder.getI32Type());
    InlinePtx ptx(builder);
    std::string place = ptx.addAddress(getMBarrier(builder, op, adaptor));
    std::string parity =
        ptx.addInput(builder.binary<arith::AndIOp>(phase, builder.i32(1)));
    ptx.build("{\n.reg .pred done;\nagain:\n"
              "mbarrier.try_wait.parity.shared::cta.b64 done, " +
                  place + ", " + parity + ";\n@!done bra again;\n}",
              /*touchesChangingMemory=*/true);
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerTmaLoad final : TilePattern<TmaLoadOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TmaLoadOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer shared(op.getDest(), adaptor.getDest());
    Address mbarrier = getMBarrier(builder, op, adaptor);
    update(builder, tiles.getLeader(),
           "mbarrier.expect_tx.relaxed.cta.shared::cta.b64", mbarrier,
           llvm::product_of(op.getShape()) *
               getStorageBytes(shared.getElementType()));
    copyPanels(builder, tiles.getLeader(), tiles.getTensorMap(op),
               op.getShape().back(), adaptor.getSourceOffsets(), shared,
               adaptor.getDestOffsets(), mbarrier);
    arrive(builder, tiles.getLeader(), mbarrier, tiles.getArrivalWeight());
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerTmaStore final : TilePattern<TmaStoreOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TmaStoreOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    copyPanels(builder, tiles.getLeader(), tiles.getTensorMap(op),
               op.getShape().back(), adaptor.getDestOffsets(),
               Buffer(op.getSource(), adaptor.getSource()),
               adaptor.getSourceOffsets(), std::nullopt);
    issue(builder, tiles.getLeader(), "cp.async.bulk.commit_group");
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerTmaWait final : TilePattern<TmaWaitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TmaWaitOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    issue(builder, tiles.getLeader(),
          "cp.async.bulk.wait_group.read " + Twine(op.getKeep()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerProxyFence final : TilePattern<ProxyFenceOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(ProxyFenceOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    InlinePtx(builder).build("fence.proxy.async.shared::cta;",
                             /*touchesChangingMemory=*/true);
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void fuse::populateBulkCopyPatterns(const TileConverter &tiles,
                                    RewritePatternSet &patterns) {
  patterns.add<LowerMBarrierArrive, LowerMBarrierInit, LowerMBarrierWait,
               LowerProxyFence, LowerTmaLoad, LowerTmaStore, LowerTmaWait>(
      tiles, patterns.getContext());
}
