//===- InlinePtx.h - An instruction that LLVM has no form for ---*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_INLINEPTX_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_INLINEPTX_H

#include "MemoryInstructions.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fuse {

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
    if (address.isShared())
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
    if (type.isF32())
      return "f";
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

/// One name, or several in braces.
std::string formatRegisters(ArrayRef<std::string> names);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_INLINEPTX_H
