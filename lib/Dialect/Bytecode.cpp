//===- Bytecode.cpp - The dialect's version in bytecode -------------------===//
//
// Attributes are stored in their textual form and ops by their properties, so
// the version is all that the dialect itself writes.
//
// Version 2 added `in_bounds` to loads and stores, and `swizzle` to buffers.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/FuseDialect.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {

struct FuseVersion final : DialectVersion {
  explicit FuseVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

struct FuseBytecodeInterface final : BytecodeDialectInterface {
  // The inherited constructor is protected.
  explicit FuseBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(FuseDialect::bytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number > FuseDialect::bytecodeVersion) {
      reader.emitError() << "this bytecode has version " << number
                         << " of the fuse dialect, but this build reads up to "
                            "version "
                         << FuseDialect::bytecodeVersion << "; upgrade fuse";
      return nullptr;
    }
    return std::make_unique<FuseVersion>(number);
  }
};

} // namespace

uint64_t FuseDialect::getFileVersion(DialectBytecodeReader &reader) {
  const DialectVersion *version =
      reader.getDialectVersion<FuseDialect>().value_or(nullptr);
  return version ? static_cast<const FuseVersion *>(version)->number
                 : bytecodeVersion;
}

void FuseDialect::registerBytecodeInterface() {
  addInterfaces<FuseBytecodeInterface>();
}
