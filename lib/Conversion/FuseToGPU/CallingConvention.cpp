//===- CallingConvention.cpp - A kernel's parameters, on both sides -------===//

#include "CallingConvention.h"

#include "Buffer.h"
#include "TileConverter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::fuse;

static SmallVector<Type> getFieldTypes(Type argument) {
  if (auto buffer = dyn_cast<MemRefType>(argument))
    return Buffer::getFieldTypes(buffer);
  if (isa<FloatType>(argument))
    return {argument};
  return {
      IntegerType::get(argument.getContext(), 8 * getStorageBytes(argument))};
}

SmallVector<Value> KernelInterface::getParameters(OpBuilder &builder,
                                                  Location loc,
                                                  ValueRange arguments) const {
  ThreadBuilder host(loc, builder, /*numWarps=*/1);
  SmallVector<Value> fields;
  SmallVector<size_t> firstFields;
  for (auto [declared, value] : llvm::zip_equal(type.getInputs(), arguments)) {
    firstFields.push_back(fields.size());
    if (auto buffer = dyn_cast<MemRefType>(declared))
      llvm::append_range(fields,
                         Buffer::extractFields(host, loc, buffer, value));
    else
      fields.push_back(host.resize(value, getFieldTypes(declared).front()));
  }
  SmallVector<Value> parameters;
  for (auto [index, field] : llvm::enumerate(fields))
    if (!unusedFields[index])
      parameters.push_back(field);
  for (const TensorMap &map : tensorMaps) {
    SmallVector<Value> own(
        ArrayRef(fields).drop_front(firstFields[map.arguments[0]]));
    if (map.arguments.size() > 1)
      own.truncate(1);
    for (unsigned scalar : llvm::drop_begin(map.arguments))
      own.push_back(
          host.resize(fields[firstFields[scalar]], host.getI64Type()));
    parameters.push_back(map.encode(host, Buffer(map.type, own)));
  }
  return parameters;
}

namespace {
struct LowerTileKernel final : TilePattern<TileKernelOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TileKernelOp kernel, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    LLVM::LLVMFuncOp function = createFunction(kernel, rewriter);
    Block *entry = function.addEntryBlock(rewriter);
    rewriter.setInsertionPointToStart(entry);
    ThreadBuilder builder = tiles.getBuilder(kernel, rewriter);

    TypeConverter::SignatureConversion arguments(kernel.getNumArguments());
    ValueRange rest = entry->getArguments();
    for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
      Slots fields = rest.take_front(getFieldTypes(type).size());
      rest = rest.drop_front(fields.size());
      if (!isa<MemRefType>(type))
        fields[0] = builder.resize(fields[0], type);
      arguments.remapInput(index, fields);
    }
    Block *body =
        rewriter.applySignatureConversion(kernel.getBody(), arguments);
    Operation *yield = body->getTerminator();
    rewriter.mergeBlocks(body, entry);
    rewriter.setInsertionPoint(yield);
    rewriter.replaceOpWithNewOp<LLVM::ReturnOp>(yield, ValueRange());
    rewriter.eraseOp(kernel);
    return success();
  }

private:
  static LLVM::LLVMFuncOp createFunction(TileKernelOp kernel,
                                         OpBuilder &builder) {
    SmallVector<Type> parameters;
    for (Type type : kernel.getArgumentTypes())
      llvm::append_range(parameters, getFieldTypes(type));
    auto function = LLVM::LLVMFuncOp::create(
        builder, kernel.getLoc(), kernel.getName(),
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                    parameters));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                      builder.getDenseI32ArrayAttr(
                          {int32_t(kernel.getWarps() * kLanesPerWarp), 1, 1}));
    return function;
  }
};
} // namespace

void fuse::populateKernelPatterns(const TileConverter &tiles,
                                  RewritePatternSet &patterns) {
  patterns.add<LowerTileKernel>(tiles, patterns.getContext());
}

llvm::BitVector fuse::removeUnusedParameters(LLVM::LLVMFuncOp function) {
  Block &entry = function.front();
  llvm::BitVector unused;
  for (BlockArgument parameter : entry.getArguments())
    unused.push_back(parameter.use_empty());
  entry.eraseArguments(unused);
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                  llvm::to_vector(entry.getArgumentTypes())));
  return unused;
}
