//===- ShapePatterns.cpp - Ops that only rename a thread's slots ----------===//

#include "TileConverter.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
struct LowerIota final : TilePattern<IotaOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(IotaOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &layout = tiles.getLayout(op);
    if (layout.isSplat() && layout.getShape()[op.getDimension()] > 1)
      return op.emitOpError("cannot be a splat: its elements differ");
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Type type = op.getType().getElementType();
    Slots slots;
    for (Index index : builder.getCoordinates(layout, op.getDimension()))
      slots.push_back(builder.materialize(
          {builder.resize(index.base, type), index.constant}, type));
    return tiles.replace(rewriter, op, slots, layout);
  }
};

struct LowerSplat final : TilePattern<SplatOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(SplatOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Layout splat =
        Layout::getSplat(op.getType().getShape(), tiles.getNumWarps());
    return tiles.replace(rewriter, op, Slots(adaptor.getValue()), splat);
  }
};

struct LowerBroadcast final : TilePattern<BroadcastOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(BroadcastOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &layout = tiles.getLayout(op);
    FailureOr<Slots> slots =
        tiles.spread(op, op.getSource(), adaptor.getSource(), layout);
    if (failed(slots))
      return failure();
    return tiles.replace(rewriter, op, *slots, layout);
  }
};

struct LowerReshape final : TilePattern<ReshapeOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(ReshapeOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Layout reshaped =
        tiles.getLayout(op.getSource()).reshape(op.getType().getShape());
    return tiles.replace(rewriter, op, Slots(adaptor.getSource()), reshaped);
  }
};

struct LowerTranspose final : TilePattern<TransposeOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TransposeOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &source = tiles.getLayout(op.getSource());
    if (!source.isTiled() && !source.isSplat())
      return op.emitOpError("Expected TiledLayout, got ")
             << op.getSource().getType().getEncoding();
    return tiles.replace(rewriter, op, Slots(adaptor.getSource()),
                         source.transpose(op.getPermutation()));
  }
};

struct LowerUnpack final : TilePattern<UnpackOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(UnpackOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    rewriter.replaceOp(op, builder.makeVector(adaptor.getTile()));
    return success();
  }
};

struct LowerPack final : TilePattern<PackOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(PackOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    return tiles.replace(rewriter, op,
                         builder.splitVector(adaptor.getRegisters().front()),
                         tiles.getLayout(op));
  }
};
} // namespace

void fuse::populateShapePatterns(const TileConverter &tiles,
                                 RewritePatternSet &patterns) {
  patterns.add<LowerBroadcast, LowerIota, LowerPack, LowerReshape, LowerSplat,
               LowerTranspose, LowerUnpack>(tiles, patterns.getContext());
}
