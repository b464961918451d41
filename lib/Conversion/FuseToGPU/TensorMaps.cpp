//===- TensorMaps.cpp - The parameters that TMA needs ---------------------===//

#include "TensorMaps.h"

using namespace mlir;
using namespace mlir::fuse;

/// See Runtime/Abi.h.
static constexpr llvm::StringLiteral encoderName = "fuseEncodeTensorMap";

static Type getMapType(Builder &builder) {
  return LLVM::LLVMArrayType::get(builder.getI64Type(), 16);
}

std::optional<TensorMap> TensorMap::get(Operation *op) {
  auto describe = [](Value global, Value shared, ArrayRef<int64_t> shape) {
    Operation *view = global.getDefiningOp();
    auto arguments = llvm::map_to_vector<1>(
        view ? ValueRange(view->getOperands()) : ValueRange(global),
        [](Value value) { return getKernelArgument(value).getArgNumber(); });
    return TensorMap{cast<MemRefType>(global.getType()), arguments,
                     shape.front(), getSwizzleBytes(shared)};
  };
  if (auto load = dyn_cast<TmaLoadOp>(op))
    return describe(load.getSource(), load.getDest(), load.getShape());
  if (auto store = dyn_cast<TmaStoreOp>(op))
    return describe(store.getDest(), store.getSource(), store.getShape());
  return std::nullopt;
}

DictionaryAttr TensorMap::getAttributes(Builder builder) {
  // Without `grid_constant`, taking its address would copy it to local memory.
  return builder.getDictionaryAttr(
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(getMapType(builder))},
       {LLVM::LLVMDialect::getAlignAttrName(), builder.getI64IntegerAttr(64)},
       {NVVM::NVVMDialect::getGridConstantAttrName(), builder.getUnitAttr()}});
}

static LLVM::LLVMFuncOp getEncoder(ThreadBuilder &host) {
  auto module = host.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (auto encoder = module.lookupSymbol<LLVM::LLVMFuncOp>(encoderName))
    return encoder;
  Type pointer = host.getType<LLVM::LLVMPointerType>(), i64 = host.getI64Type();
  OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
  return LLVM::LLVMFuncOp::create(
      builder, module.getLoc(), encoderName,
      LLVM::LLVMFunctionType::get(pointer, {i64, i64, i64, i64, i64},
                                  /*isVarArg=*/true));
}

Value TensorMap::encode(ThreadBuilder &host, const Buffer &buffer) const {
  Type i64 = host.getI64Type();
  int64_t rank = buffer.getType().getRank();
  SmallVector<Value> arguments = {
      LLVM::PtrToIntOp::create(host, i64, buffer.getAddress(host, Value()))};
  for (int64_t number :
       {getStorageBytes(buffer.getElementType()), rows, swizzleBytes, rank})
    arguments.push_back(host.constant(i64, number));
  for (int64_t dim : llvm::seq(rank))
    for (Index field : {buffer.getSize(dim), buffer.getStride(dim)})
      arguments.push_back(host.materialize(field, i64));
  Value map =
      LLVM::CallOp::create(host, getEncoder(host), arguments).getResult();
  return LLVM::LoadOp::create(host, getMapType(host), map);
}
