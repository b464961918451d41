//===- EntryPoint.cpp - How to call a compiled function -------------------===//

#include "fuse-mlir/Conversion/Host/EntryPoint.h"

using namespace mlir;
using namespace mlir::fuse;

constexpr llvm::StringLiteral attributeName = "fuse.entry_point";

template <typename Attr>
static bool read(DictionaryAttr fields, StringRef key, Attr &value) {
  value = fields.getAs<Attr>(key);
  return value != nullptr;
}

static bool read(DictionaryAttr fields, StringRef key,
                 SmallVector<std::string> &strings) {
  auto array = fields.getAs<ArrayAttr>(key);
  if (!array || !llvm::all_of(array, llvm::IsaPred<StringAttr>))
    return false;
  for (StringRef string : array.getAsValueRange<StringAttr>())
    strings.push_back(string.str());
  return true;
}

std::optional<EntryPoint> EntryPoint::get(func::FuncOp function) {
  auto fields = function->getAttrOfType<DictionaryAttr>(attributeName);
  EntryPoint entry;
  StringAttr name;
  TypeAttr type;
  FlatSymbolRefAttr shape;
  DenseI64ArrayAttr donors;
  DenseBoolArrayAttr isOnHost;
  IntegerAttr flags;
  if (!fields || !read(fields, "name", name) || !read(fields, "type", type) ||
      !read(fields, "argument_names", entry.argumentNames) ||
      !read(fields, "shape", shape) || !read(fields, "donors", donors) ||
      !read(fields, "on_host", isOnHost) ||
      !read(fields, "assertions", entry.assertions) ||
      !read(fields, "assertion_flags", flags) ||
      !isa<FunctionType>(type.getValue()))
    return std::nullopt;
  entry.name = name.str();
  entry.type = cast<FunctionType>(type.getValue());
  entry.shapeFunction = shape.getValue();
  llvm::append_range(entry.donors, donors.asArrayRef());
  llvm::append_range(entry.isOnHost, isOnHost.asArrayRef());
  entry.numAssertionFlags = flags.getValue().getSExtValue();
  return entry;
}

void EntryPoint::attachTo(func::FuncOp core) const {
  Builder builder(core);
  auto getStrings = [&](ArrayRef<std::string> strings) {
    return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(strings));
  };
  NamedAttribute fields[] = {
      {"name", builder.getStringAttr(name)},
      {"type", TypeAttr::get(type)},
      {"argument_names", getStrings(argumentNames)},
      {"shape", FlatSymbolRefAttr::get(core.getContext(), shapeFunction)},
      {"donors", builder.getDenseI64ArrayAttr(donors)},
      {"on_host", builder.getDenseBoolArrayAttr(isOnHost)},
      {"assertions", getStrings(assertions)},
      {"assertion_flags", builder.getI64IntegerAttr(numAssertionFlags)}};
  core->setAttr(attributeName, builder.getDictionaryAttr(fields));
}

MemRefType EntryPoint::getBufferType(Type type) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer;
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return MemRefType::get(tensor.getShape(), tensor.getElementType());
  return MemRefType::get({}, type);
}
