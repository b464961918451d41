//===- ConstantPatterns.cpp - Constant tiles ------------------------------===//
//
// A splat is one scalar. Any other constant becomes a table in the kernel's
// module, from which each thread reads its elements.
//
//===----------------------------------------------------------------------===//

#include "MemoryInstructions.h"
#include "TileConverter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

/// The elements as the integers that memory holds, in a row.
static DenseElementsAttr toStorage(DenseElementsAttr value) {
  Type element = value.getElementType();
  auto type =
      IntegerType::get(value.getContext(), 8 * getStorageBytes(element));
  SmallVector<APInt> bits;
  for (Attribute scalar : value.getValues<Attribute>())
    bits.push_back(
        isa<FloatType>(element)
            ? cast<FloatAttr>(scalar).getValue().bitcastToAPInt()
            : cast<IntegerAttr>(scalar).getValue().zext(type.getWidth()));
  return DenseElementsAttr::get(RankedTensorType::get(bits.size(), type), bits);
}

static LLVM::GlobalOp createTable(OpBuilder &builder, arith::ConstantOp op) {
  DenseElementsAttr table = toStorage(cast<DenseElementsAttr>(op.getValue()));
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  std::string name = llvm::formatv("__fuse_table_{0}",
                                   module.getBody()->getOperations().size());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(module.getBody());
  return LLVM::GlobalOp::create(
      builder, op.getLoc(),
      LLVM::LLVMArrayType::get(table.getElementType(), table.size()),
      /*isConstant=*/true, LLVM::Linkage::Internal, name, table,
      bufferAlignment, static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
}

static Slots readTable(ThreadBuilder &builder, LLVM::GlobalOp table,
                       const Layout &layout, Type element) {
  int64_t bytes = getStorageBytes(element);
  Value pointer = LLVM::AddressOfOp::create(builder, table);
  if (Value mine = builder.sumThreadDigits(
          layout, [&](const Digit &digit) { return digit.stride * bytes; }))
    pointer =
        LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                            pointer, ValueRange(mine));
  return llvm::map_to_vector(
      llvm::seq(layout.getNumSlots()), [&](int64_t slot) {
        Address address = {pointer, layout.getSlotOffset(slot) * bytes};
        Slots word = loadWords(builder, address, element, 1, /*readOnly=*/true);
        return builder.unpackWords(word, element).front();
      });
}

namespace {
struct LowerConstant final : TilePattern<arith::ConstantOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(arith::ConstantOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    const Layout &layout = tiles.getLayout(op);
    auto value = cast<DenseElementsAttr>(op.getValue());
    if (value.isSplat()) {
      Value scalar =
          arith::ConstantOp::create(builder, value.getSplatValue<TypedAttr>());
      return tiles.replace(rewriter, op, Slots(layout.getNumSlots(), scalar),
                           layout);
    }
    if (layout.isSplat())
      return op.emitOpError("cannot be a splat: its elements differ");
    Slots slots = readTable(builder, createTable(rewriter, op), layout,
                            value.getElementType());
    return tiles.replace(rewriter, op, slots, layout);
  }
};
} // namespace

void fuse::populateConstantPatterns(const TileConverter &tiles,
                                    RewritePatternSet &patterns) {
  patterns.add<LowerConstant>(tiles, patterns.getContext());
}
