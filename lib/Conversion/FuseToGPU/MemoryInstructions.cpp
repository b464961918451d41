//===- MemoryInstructions.cpp - One load or store of one thread ----------===//
//
// LLVM has no predicated access, so those are inline PTX.
//
//===----------------------------------------------------------------------===//

#include "MemoryInstructions.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isShared(Address address) {
  auto type = cast<LLVM::LLVMPointerType>(address.pointer.getType());
  return type.getAddressSpace() == NVVM::NVVMMemorySpace::Shared;
}

namespace {
/// The operands of one inline instruction, numbered as they are added.
class InlinePtx {
public:
  explicit InlinePtx(ThreadBuilder &builder) : builder(builder) {}

  /// Results come before all inputs.
  std::string addResult(Type type) {
    results.push_back(type.isInteger(8) ? builder.getI16Type() : type);
    return add("=" + getConstraint(results.back()));
  }
  std::string addInput(Value value) {
    inputs.push_back(widen(value));
    return add(getConstraint(inputs.back().getType()));
  }
  /// Gives a result the value that it keeps if the instruction does not run.
  void tie(size_t result, Value value) {
    inputs.push_back(widen(value));
    add(std::to_string(result));
  }
  std::string addAddress(Address address) {
    Value operand = address.pointer;
    if (isShared(address))
      operand =
          LLVM::PtrToIntOp::create(builder, builder.getI32Type(), operand);
    return llvm::formatv("[{0}+{1}]", addInput(operand), address.bytes);
  }

  Slots build(StringRef text, bool touchesChangingMemory);

private:
  /// PTX has no registers of 8 bits.
  Value widen(Value value) {
    return value.getType().isInteger(8)
               ? builder.resize(value, builder.getI16Type())
               : value;
  }
  static std::string getConstraint(Type type) {
    if (type.isInteger(1))
      return "b";
    if (type.isInteger(16))
      return "h";
    return type.isInteger(32) ? "r" : "l";
  }
  std::string add(std::string constraint) {
    constraints.push_back(std::move(constraint));
    return "$" + std::to_string(constraints.size() - 1);
  }

  ThreadBuilder &builder;
  SmallVector<Type> results;
  SmallVector<Value> inputs;
  SmallVector<std::string> constraints;
};
} // namespace

Slots InlinePtx::build(StringRef text, bool touchesChangingMemory) {
  if (touchesChangingMemory)
    constraints.push_back("~{memory}");
  auto op = LLVM::InlineAsmOp::create(
      builder, builder.joinTypes(results), inputs, text,
      llvm::join(constraints, ","),
      /*has_side_effects=*/touchesChangingMemory, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return results.empty() ? Slots() : builder.splitResults(op.getRes());
}

/// Such as "global.nc.v4.b32".
static std::string getQualifiers(Address address, bool readOnly, size_t count,
                                 Type word) {
  return llvm::formatv(
      "{0}{1}{2}.b{3}", isShared(address) ? "shared" : "global",
      readOnly ? ".nc" : "", count > 1 ? ".v" + std::to_string(count) : "",
      word.getIntOrFloatBitWidth());
}

static std::string formatRegisters(ArrayRef<std::string> names) {
  return names.size() == 1 ? names[0] : "{" + llvm::join(names, ", ") + "}";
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
