//===- Bytecode.cpp - The dialect's version in bytecode -------------------===//
//
// Attributes are stored in their textual form and ops by their properties, so
// the version is all that the dialect itself writes.
//
// Version 2 added `in_bounds` to loads and stores, and `swizzle` to buffers.
// Version 3 added `axis` to blocks and `in_bounds` to kernels. Those two are
// attributes, so that the C API can set them, and ODS cannot version these.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/BlockOps.h"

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

template <typename T>
static LogicalResult readSince(uint64_t version, DialectBytecodeReader &reader,
                               T &attribute) {
  return FuseDialect::getFileVersion(reader) < version
             ? success()
             : reader.readOptionalAttribute(attribute);
}

LogicalResult BlockOp::readProperties(DialectBytecodeReader &reader,
                                      OperationState &state) {
  auto &stored = state.getOrAddProperties<Properties>();
  return failure(failed(reader.readOptionalAttribute(stored.ref_layout)) ||
                 failed(reader.readOptionalAttribute(stored.static_extents)) ||
                 failed(reader.readOptionalAttribute(stored.width)) ||
                 failed(readSince(3, reader, stored.axis)));
}

void BlockOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getRefLayoutAttr());
  writer.writeOptionalAttribute(getStaticExtentsAttr());
  writer.writeOptionalAttribute(getWidthAttr());
  writer.writeOptionalAttribute(getAxisAttr());
}

LogicalResult KernelOp::readProperties(DialectBytecodeReader &reader,
                                       OperationState &state) {
  auto &stored = state.getOrAddProperties<Properties>();
  return failure(failed(reader.readOptionalAttribute(stored.index_bits)) ||
                 failed(reader.readAttribute(stored.inputs)) ||
                 failed(reader.readAttribute(stored.outputs)) ||
                 failed(reader.readAttribute(stored.scalars)) ||
                 failed(reader.readAttribute(stored.sym_name)) ||
                 failed(readSince(3, reader, stored.in_bounds)));
}

void KernelOp::writeProperties(DialectBytecodeWriter &writer) {
  writer.writeOptionalAttribute(getIndexBitsAttr());
  writer.writeAttribute(getInputsAttr());
  writer.writeAttribute(getOutputsAttr());
  writer.writeAttribute(getScalarsAttr());
  writer.writeAttribute(getSymNameAttr());
  writer.writeOptionalAttribute(getInBoundsAttr());
}

void FuseDialect::registerBytecodeInterface() {
  addInterfaces<FuseBytecodeInterface>();
}
