//===- TileConverter.h - What the patterns of one kernel share --*- C++ -*-===//
//
// The conversion is one to many: a tile becomes one value for each slot, and a
// buffer a pointer followed by its dynamic fields.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_TILECONVERTER_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_TILECONVERTER_H

#include "ThreadBuilder.h"
#include "fuse-mlir/Analysis/WindowAlignment.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Target/Chip.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::fuse {

/// The module's symbol for the start of dynamic shared memory.
inline constexpr llvm::StringLiteral sharedMemoryName = "__fuse_shared";

class TileConverter : public TypeConverter {
public:
  /// For the ops of `scope`, or if that is null for those outside all scopes.
  /// `tensorMaps` has the address of the map of each op that copies by TMA.
  TileConverter(TileKernelOp kernel, WarpScopeOp scope, const Chip &chip,
                const DenseMap<Operation *, Value> &tensorMaps);

  const Chip &getChip() const { return chip; }
  Value getTensorMap(Operation *op) const { return tensorMaps.at(op); }

  /// How many of the hardware's arrivals at an mbarrier one of the dialect is.
  int64_t getArrivalWeight() const { return arrivalWeight; }

  // These two exist only in a scope that has ops which need them.
  /// Whether this thread is the one that starts the scope's copies by TMA.
  Value getLeader() const { return leader; }
  /// The warp's number in the scope, in a form that ptxas knows to be uniform.
  Value getWarpId() const { return warpId; }

  int64_t getNumWarps() const { return numWarps; }
  const Layout &getLayoutOfType(RankedTensorType type) const;
  const Layout &getLayout(Value tile) const {
    return getLayoutOfType(cast<RankedTensorType>(tile.getType()));
  }

  /// Whether `buffer` is in global memory and the kernel never writes it.
  bool isReadOnly(Value buffer) const { return readOnly.contains(buffer); }

  /// Whether an element's value may choose a branch or an address.
  bool isSteeredByData() const { return steeredByData; }

  /// What is known of the window that an op has in this operand. It is found
  /// beforehand, since converting a loop cuts offsets off from its bounds.
  const WindowAlignment &getWindow(OpOperand &buffer) const {
    return windows.at(&buffer);
  }

  ThreadBuilder getBuilder(Operation *op, OpBuilder &rewriter) const {
    return {op->getLoc(), rewriter, numWarps, firstWarp, kernelWarps};
  }

  // The rest fails, with an error at `op`, if elements would have to move
  // between threads.

  /// The `slots` of `tile` in the order of `to`, repeated along the dimensions
  /// in which `tile` has size 1 and `to` has not.
  FailureOr<Slots> spread(Operation *op, Value tile, ValueRange slots,
                          const Layout &to) const;

  /// `spread` for each of several tiles.
  FailureOr<SmallVector<Slots>> spread(Operation *op, ValueRange tiles,
                                       ArrayRef<ValueRange> slots,
                                       const Layout &to) const;

  /// Replaces `op` by `results`, which are in the order of `layout`.
  LogicalResult replace(ConversionPatternRewriter &rewriter, Operation *op,
                        ArrayRef<Slots> results, const Layout &layout) const;

private:
  void findWindows(Operation *op);
  void buildRoles(Block &body, WarpScopeOp scope);

  const Chip &chip;
  const DenseMap<Operation *, Value> &tensorMaps;
  int64_t numWarps;
  int64_t firstWarp;
  int64_t kernelWarps;
  int64_t arrivalWeight = 1;
  bool steeredByData;
  Value leader, warpId;
  DenseMap<OpOperand *, WindowAlignment> windows;
  DenseSet<Value> readOnly;
  mutable DenseMap<Type, std::unique_ptr<Layout>> layouts;
};

/// The base of the patterns for one op.
template <typename Op>
class TilePattern : public OpConversionPattern<Op> {
public:
  using Base = TilePattern;
  using Adaptor = typename OpConversionPattern<Op>::OneToNOpAdaptor;

  TilePattern(const TileConverter &tiles, MLIRContext *context)
      : OpConversionPattern<Op>(tiles, context), tiles(tiles) {}

protected:
  const TileConverter &tiles;
};

/// The values of operands that are neither tiles nor buffers.
inline SmallVector<Value> getScalars(ArrayRef<ValueRange> operands) {
  return llvm::map_to_vector(operands,
                             [](ValueRange values) { return values.front(); });
}

/// Clones the body of a scalar region, and returns what it yields.
Slots cloneBody(OpBuilder &builder, Region &region, ValueRange arguments);

void populateAccessPatterns(const TileConverter &tiles,
                            RewritePatternSet &patterns);
void populateAsyncCopyPatterns(const TileConverter &tiles,
                               RewritePatternSet &patterns);
void populateBufferPatterns(const TileConverter &tiles,
                            RewritePatternSet &patterns);
void populateBulkCopyPatterns(const TileConverter &tiles,
                              RewritePatternSet &patterns);
void populateCastPatterns(const TileConverter &tiles,
                          RewritePatternSet &patterns);
void populateConstantPatterns(const TileConverter &tiles,
                              RewritePatternSet &patterns);
void populateDotPatterns(const TileConverter &tiles,
                         RewritePatternSet &patterns);
void populateElementwisePatterns(const TileConverter &tiles,
                                 RewritePatternSet &patterns);
void populateKernelPatterns(const TileConverter &tiles,
                            RewritePatternSet &patterns);
void populateReductionPatterns(const TileConverter &tiles,
                               RewritePatternSet &patterns);
void populateShapePatterns(const TileConverter &tiles,
                           RewritePatternSet &patterns);
void populateWarpgroupPatterns(const TileConverter &tiles,
                               RewritePatternSet &patterns);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_TILECONVERTER_H
