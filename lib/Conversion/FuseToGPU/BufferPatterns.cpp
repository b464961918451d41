//===- BufferPatterns.cpp - Allocations, barriers and scalar accesses -----===//

#include "Buffer.h"
#include "MemoryInstructions.h"
#include "TileConverter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

static Address getElementAddress(ThreadBuilder &builder, const Buffer &buffer,
                                 ArrayRef<ValueRange> indices) {
  Type type = buffer.getDistanceType();
  SmallVector<Index> narrowed = buffer.narrow(builder, getScalars(indices));
  Index distance = buffer.getDistance(builder, narrowed);
  return {buffer.getAddress(builder, builder.materialize(distance, type))};
}

static Value toIndex(ThreadBuilder &builder, Index field) {
  Type type = builder.getIndexType();
  return builder.materialize({builder.resize(field.base, type), field.constant},
                             type);
}

namespace {
struct LowerSharedAlloc final : TilePattern<SharedAllocOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(SharedAllocOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Value start = LLVM::AddressOfOp::create(
        builder, Buffer::getFieldTypes(op.getType()).front(), sharedMemoryName);
    rewriter.replaceOp(op, Address{start, *op.getOffset()}.build(builder));
    return success();
  }
};

struct LowerBarrier final : TilePattern<BarrierOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(BarrierOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    if (auto scope = op->getParentOfType<WarpScopeOp>()) {
      Value name = builder.i32(1 + scope.getIndex());
      Value threads = builder.i32(scope.getWarps() * kLanesPerWarp);
      LLVM::CallIntrinsicOp::create(
          builder,
          builder.getStringAttr("llvm.nvvm.barrier.cta.sync.aligned.count"),
          ValueRange{name, threads});
    } else {
      NVVM::Barrier0Op::create(builder);
    }
    rewriter.eraseOp(op);
    return success();
  }
};

/// A scope, which is converted first, leaves these for the buffers outside it.
struct LowerBufferFields final : TilePattern<UnrealizedConversionCastOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(UnrealizedConversionCastOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, adaptor.getInputs().front());
    return success();
  }
};

/// Only tensor maps use a view, and the launch has made those.
struct LowerView final : TilePattern<memref::ReinterpretCastOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::ReinterpretCastOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto fields = llvm::map_to_vector(
        Buffer::getFieldTypes(op.getType()), [&](Type type) -> Value {
          return LLVM::PoisonOp::create(rewriter, op.getLoc(), type);
        });
    rewriter.replaceOpWithMultiple(op, {fields});
    return success();
  }
};

struct LowerScalarLoad final : TilePattern<memref::LoadOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::LoadOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getMemRef(), adaptor.getMemref());
    Slots word = loadWords(
        builder, getElementAddress(builder, buffer, adaptor.getIndices()),
        op.getType(), 1, tiles.isReadOnly(op.getMemRef()));
    rewriter.replaceOp(op, builder.unpackWords(word, op.getType()));
    return success();
  }
};

struct LowerScalarStore final : TilePattern<memref::StoreOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::StoreOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getMemRef(), adaptor.getMemref());
    storeElements(builder,
                  getElementAddress(builder, buffer, adaptor.getIndices()),
                  adaptor.getValue());
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerDim final : TilePattern<memref::DimOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::DimOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getSource(), adaptor.getSource());
    std::optional<int64_t> dim = op.getConstantIndex();
    if (!dim || *dim < 0 || *dim >= buffer.getType().getRank())
      return op.emitOpError("needs a constant dimension within the rank");
    rewriter.replaceOp(op, toIndex(builder, buffer.getSize(*dim)));
    return success();
  }
};

struct LowerMetadata final : TilePattern<memref::ExtractStridedMetadataOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::ExtractStridedMetadataOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getSource(), adaptor.getSource());
    SmallVector<Value> results = {buffer.getPointer()};
    for (Index field : buffer.getMetadata())
      results.push_back(toIndex(builder, field));
    rewriter.replaceOp(op, results);
    return success();
  }
};

struct LowerAddress final
    : TilePattern<memref::ExtractAlignedPointerAsIndexOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(memref::ExtractAlignedPointerAsIndexOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Value address = LLVM::PtrToIntOp::create(builder, builder.getI64Type(),
                                             adaptor.getSource().front());
    rewriter.replaceOp(op, builder.resize(address, op.getType()));
    return success();
  }
};
} // namespace

void fuse::populateBufferPatterns(const TileConverter &tiles,
                                  RewritePatternSet &patterns) {
  patterns.add<LowerAddress, LowerBarrier, LowerBufferFields, LowerDim,
               LowerMetadata, LowerScalarLoad, LowerScalarStore,
               LowerSharedAlloc, LowerView>(tiles, patterns.getContext());
}
