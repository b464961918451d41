//===- MemoryInstructions.cpp - One load or store of one thread ----------===//
//
// LLVM has no predicated access, so those are inline PTX. PredicatedLoads.cpp
// reads the text of loads.
//
//===----------------------------------------------------------------------===//

#include "MemoryInstructions.h"

#include "InlinePtx.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

/// Such as "global.nc.v4.b32".
static std::string getQualifiers(Address address, bool readOnly, size_t count,
                                 Type word) {
  return llvm::formatv(
      "{0}{1}{2}.b{3}", address.isShared() ? "shared" : "global",
      readOnly ? ".nc" : "", count > 1 ? ".v" + std::to_string(count) : "",
      word.getIntOrFloatBitWidth());
}

bool Address::isShared() const {
  auto type = cast<LLVM::LLVMPointerType>(pointer.getType());
  return type.getAddressSpace() == NVVM::NVVMMemorySpace::Shared;
}

Value Address::build(ThreadBuilder &builder) const {
  if (bytes == 0)
    return pointer;
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                             pointer, ArrayRef<LLVM::GEPArg>(int32_t(bytes)));
}

Slots fuse::loadWords(ThreadBuilder &builder, Address address, Type element,
                      int64_t count, bool readOnly, Value predicate,
                      ValueRange otherwise) {
  int64_t bytes = count * getStorageBytes(element);
  int64_t wordBytes = std::clamp<int64_t>(4, getStorageBytes(element), bytes);
  int64_t numWords = bytes / wordBytes;
  Type word = builder.getIntegerType(8 * wordBytes);
  if (!predicate) {
    Type type = numWords == 1 ? word : VectorType::get(numWords, word);
    Value loaded =
        LLVM::LoadOp::create(builder, type, address.build(builder), bytes,
                             /*isVolatile=*/false, /*isNonTemporal=*/false,
                             /*isInvariant=*/readOnly);
    return numWords == 1 ? Slots{loaded} : builder.splitVector(loaded);
  }

  InlinePtx ptx(builder);
  auto registers = llvm::map_to_vector(
      llvm::seq(numWords), [&](int64_t) { return ptx.addResult(word); });
  std::string guard = ptx.addInput(predicate);
  std::string text =
      llvm::formatv("@{0} ld.{1} {2}, {3};", guard,
                    getQualifiers(address, readOnly, numWords, word),
                    formatRegisters(registers), ptx.addAddress(address));
  for (auto [index, value] : llvm::enumerate(otherwise))
    ptx.tie(index, value);
  return llvm::map_to_vector(
      ptx.build(text, /*touchesChangingMemory=*/!readOnly),
      [&](Value loaded) { return builder.resize(loaded, word); });
}

void fuse::storeElements(ThreadBuilder &builder, Address address,
                         ValueRange elements, Value predicate) {
  Slots words = builder.packWords(elements);
  Type word = words.front().getType();
  if (!predicate) {
    Value value = words.size() == 1 ? words[0] : builder.makeVector(words);
    LLVM::StoreOp::create(builder, value, address.build(builder),
                          words.size() * getStorageBytes(word));
    return;
  }
  InlinePtx ptx(builder);
  std::string guard = ptx.addInput(predicate);
  std::string place = ptx.addAddress(address);
  auto registers = llvm::map_to_vector(
      words, [&](Value value) { return ptx.addInput(value); });
  ptx.build(llvm::formatv("@{0} st.{1} {2}, {3};", guard,
                          getQualifiers(address, false, words.size(), word),
                          place, formatRegisters(registers))
                .str(),
            /*touchesChangingMemory=*/true);
}

Slots fuse::loadMatrices(ThreadBuilder &builder, Address row, int64_t count,
                         bool transposed) {
  Type type = builder.joinTypes(SmallVector<Type>(count, builder.getI32Type()));
  return builder.splitResults(NVVM::LdMatrixOp::create(
      builder, type, row.build(builder), count,
      transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
      NVVM::LdStMatrixEltType::B16));
}

void fuse::storeMatrices(ThreadBuilder &builder, Address row, ValueRange words,
                         bool transposed) {
  NVVM::StMatrixOp::create(builder, row.build(builder), words,
                           transposed ? NVVM::MMALayout::col
                                      : NVVM::MMALayout::row,
                           builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                           NVVM::LdStMatrixEltType::B16);
}
