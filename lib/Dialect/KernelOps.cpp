//===- KernelOps.cpp - Signatures of the two kinds of kernel --------------===//

#include "fuse-mlir/Dialect/KernelOps.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionImplementation.h"

using namespace mlir;
using namespace mlir::fuse;

/// A launch has one result for each tensor among its outputs.
static ParseResult parseTensorResults(OpAsmParser &, ArrayRef<Type> outputs,
                                      SmallVectorImpl<Type> &results) {
  llvm::copy_if(outputs, std::back_inserter(results),
                llvm::IsaPred<TensorType>);
  return success();
}

static void printTensorResults(OpAsmPrinter &, Operation *, TypeRange,
                               TypeRange) {}

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/KernelOps.cpp.inc"

void FuseDialect::registerKernelOps() {
  addOperations<
#define GET_OP_LIST
#include "fuse-mlir/Dialect/KernelOps.cpp.inc"
      >();
}

bool mlir::fuse::isStorableType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<Float64Type, Float32Type, Float16Type, BFloat16Type, IndexType>(
      type);
}

Type mlir::fuse::getValueType(Type element) {
  auto integer = dyn_cast<IntegerType>(element);
  return integer ? IntegerType::get(element.getContext(), integer.getWidth())
                 : element;
}

int64_t mlir::fuse::getStorageBytes(Type type) {
  return type.isIndex() ? 8 : llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

std::optional<unsigned> mlir::fuse::getNumWarps(Operation *op) {
  if (auto scope = op->getParentOfType<WarpScopeOp>())
    return scope.getWarps();
  if (auto kernel = op->getParentOfType<TileKernelOp>())
    return kernel.getWarps();
  return std::nullopt;
}

static constexpr llvm::StringLiteral storableTypes =
    "f64, f32, f16, bf16, index, i64, i32, i16, i8 or i1";

static LogicalResult verifyBufferType(Operation *kernel, const Twine &name,
                                      Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer || !buffer.isStrided() || buffer.getMemorySpace())
    return kernel->emitOpError()
           << name << " must be a strided memref with no memory space, but is "
           << type;
  if (buffer.getRank() > maxRank)
    return kernel->emitOpError() << name << " has rank " << buffer.getRank()
                                 << ", past the limit of " << maxRank;
  Type element = buffer.getElementType();
  if (isStorableType(isa<KernelOp>(kernel) ? getValueType(element) : element))
    return success();
  InFlightDiagnostic error =
      kernel->emitOpError("Not a valid DType for tensors.");
  error.attachNote() << name << " has elements of type " << element
                     << "; store it as " << storableTypes;
  return error;
}

static LogicalResult verifyScalarType(Operation *kernel, const Twine &name,
                                      Type type) {
  if (isStorableType(type))
    return success();
  return kernel->emitOpError() << name << " has type " << type
                               << ", but a scalar must be " << storableTypes;
}

//===----------------------------------------------------------------------===//
// KernelOp
//===----------------------------------------------------------------------===//

static SmallVector<Type> getTypes(ArrayAttr types) {
  return llvm::to_vector(types.getAsValueRange<TypeAttr>());
}

SmallVector<Type> KernelOp::getInputTypes() { return getTypes(getInputs()); }
SmallVector<Type> KernelOp::getOutputTypes() { return getTypes(getOutputs()); }
SmallVector<Type> KernelOp::getScalarTypes() { return getTypes(getScalars()); }

static ParseResult parseTypeGroup(OpAsmParser &parser, StringRef keyword,
                                  ArrayAttr &group) {
  SmallVector<Type> types;
  if (succeeded(parser.parseOptionalKeyword(keyword)) &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, [&] {
        return parser.parseType(types.emplace_back());
      }))
    return failure();
  group = parser.getBuilder().getTypeArrayAttr(types);
  return success();
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  if (parser.parseSymbolName(properties.sym_name) ||
      parseTypeGroup(parser, "inputs", properties.inputs) ||
      parseTypeGroup(parser, "outputs", properties.outputs) ||
      parseTypeGroup(parser, "scalars", properties.scalars))
    return failure();

  SmallVector<OpAsmParser::Argument> sizes;
  if (succeeded(parser.parseOptionalKeyword("sizes")) &&
      parser.parseArgumentList(sizes, AsmParser::Delimiter::Paren))
    return failure();
  for (OpAsmParser::Argument &size : sizes)
    size.type = parser.getBuilder().getIndexType();

  if (succeeded(parser.parseOptionalKeyword("index_bits")) &&
      parser.parseAttribute(properties.index_bits,
                            parser.getBuilder().getI32Type()))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("in_bounds")))
    properties.in_bounds = parser.getBuilder().getUnitAttr();

  Region *body = state.addRegion();
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*body, sizes))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  auto printGroup = [&](StringRef keyword, const auto &items) {
    if (items.empty())
      return;
    printer << ' ' << keyword << '(';
    llvm::interleaveComma(items, printer);
    printer << ')';
  };
  printer << ' ';
  printer.printSymbolName(getSymName());
  printGroup("inputs", getInputTypes());
  printGroup("outputs", getOutputTypes());
  printGroup("scalars", getScalarTypes());
  printGroup("sizes", getSizes());
  if (getIndexBits())
    printer << " index_bits " << *getIndexBits();
  if (getInBounds())
    printer << " in_bounds";
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           getAttributeNames());
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

/// As many pointers as fit in a launch's 4 KB of parameters.
static constexpr size_t maxArguments = 512;

LogicalResult KernelOp::verify() {
  size_t count = getInputs().size() + getOutputs().size() +
                 getScalars().size() + getSizes().size();
  if (count > maxArguments)
    return emitOpError("has ")
           << count << " arguments, past the limit of " << maxArguments
           << "; split it into several kernels";
  for (auto [i, type] : llvm::enumerate(getInputTypes()))
    if (failed(verifyBufferType(*this, "input " + Twine(i), type)))
      return failure();
  for (auto [i, type] : llvm::enumerate(getOutputTypes()))
    if (failed(verifyBufferType(*this, "output " + Twine(i), type)))
      return failure();
  for (auto [i, type] : llvm::enumerate(getScalarTypes()))
    if (failed(verifyScalarType(*this, "scalar " + Twine(i), type)))
      return failure();
  if (!llvm::all_of(getSizes().getTypes(), llvm::IsaPred<IndexType>))
    return emitOpError("sizes must have type 'index'");
  if (getIndexBits() && getIndexBits() != 32U && getIndexBits() != 64U)
    return emitOpError("index_bits must be 32 or 64");
  return success();
}

//===----------------------------------------------------------------------===//
// TileKernelOp
//===----------------------------------------------------------------------===//

void TileKernelOp::build(OpBuilder &builder, OperationState &state,
                         StringRef name, TypeRange argumentTypes,
                         unsigned warps) {
  auto &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = builder.getStringAttr(name);
  properties.function_type =
      TypeAttr::get(builder.getFunctionType(argumentTypes, {}));
  properties.warps = builder.getI32IntegerAttr(warps);
  Region *body = state.addRegion();
  body->emplaceBlock().addArguments(
      argumentTypes,
      SmallVector<Location>(argumentTypes.size(), state.location));
  ensureTerminator(*body, builder, state.location);
}

ParseResult TileKernelOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  auto &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> arguments;
  Region *body = state.addRegion();
  if (parser.parseSymbolName(properties.sym_name) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true, /*allowAttrs=*/true) ||
      parser.parseKeyword("warps") ||
      parser.parseAttribute(properties.warps, builder.getI32Type()) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*body, arguments))
    return failure();
  auto types = llvm::map_to_vector(
      arguments, [](const OpAsmParser::Argument &arg) { return arg.type; });
  properties.function_type = TypeAttr::get(builder.getFunctionType(types, {}));
  call_interface_impl::addArgAndResultAttrs(builder, state, arguments, {},
                                            getArgAttrsAttrName(state.name),
                                            getResAttrsAttrName(state.name));
  ensureTerminator(*body, builder, state.location);
  return success();
}

void TileKernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  function_interface_impl::printFunctionSignature(
      printer, *this, getArgumentTypes(), /*isVariadic=*/false, {});
  printer << " warps " << getWarps();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           getAttributeNames());
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/false);
}

LogicalResult TileKernelOp::verify() {
  if (getWarps() < 1 || getWarps() > 32)
    return emitOpError("has ")
           << getWarps() << " warps, but a thread block holds 1 to 32";
  if (!getResultTypes().empty())
    return emitOpError("cannot have results; store them to an argument");
  for (auto [i, type] : llvm::enumerate(getArgumentTypes())) {
    auto verifyType =
        isa<ShapedType>(type) ? verifyBufferType : verifyScalarType;
    if (failed(verifyType(*this, "argument " + Twine(i), type)))
      return failure();
  }
  // Before the ops inside, whose verifiers compute with layouts.
  return verifyLayoutsInScope(*this, getWarps());
}

LogicalResult TileKernelOp::verifyRegions() {
  Operation *yield = getRegion().front().getTerminator();
  if (yield->getNumOperands() != 0)
    return yield->emitOpError(
        "cannot return values from a kernel; store them to an argument");
  return success();
}
