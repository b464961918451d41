//===- CInterface.cpp - The C face of a compiled library ------------------===//
//
// Tables describe the library to the runtime, which does all checking. The only
// code here unpacks FuseValues for the shape and core functions, and forwards
// the exported functions to the runtime.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "fuse-mlir/Runtime/Abi.h"
#include "mlir/Target/LLVMIR/TypeToLLVM.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace mlir::fuse;
using llvm::ArrayRef;
using llvm::Constant;
using llvm::Function;
using llvm::GlobalValue;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::Value;
using mlir::MemRefType;

static_assert(FUSE_ABI_VERSION == 1, "the tables below follow Abi.h");
static_assert(FUSE_DYNAMIC == mlir::ShapedType::kDynamic);

static DLDataType getDataType(mlir::Type type) {
  uint8_t code = type.isInteger(1)          ? FUSE_DL_BOOL
                 : type.isUnsignedInteger() ? kDLUInt
                 : type.isIntOrIndex()      ? kDLInt
                 : type.isBF16()            ? kDLBfloat
                                            : kDLFloat;
  return {code, uint8_t(8 * getStorageBytes(type)), 1};
}

namespace {
class InterfaceBuilder {
public:
  explicit InterfaceBuilder(llvm::Module &module)
      : module(module), builder(module.getContext()), ptr(builder.getPtrTy()),
        i32(builder.getInt32Ty()), i64(builder.getInt64Ty()) {}

  void run(const LibraryInterface &library, const ConstantPool &pool);

private:
  // Tables.
  Constant *define(Constant *value);
  Constant *defineString(StringRef text);
  Constant *defineArray(ArrayRef<Constant *> elements);
  Constant *defineArray(ArrayRef<int64_t> elements);
  Constant *describe(mlir::Type type, StringRef name, bool isResult,
                     int64_t donor);
  Constant *describe(const LibraryInterface::Function &function);
  SmallVector<Constant *> describe(const ConstantPool &pool);
  SmallVector<Constant *> findModules();

  // Code.
  Function *begin(const llvm::Twine &name, llvm::Type *result,
                  ArrayRef<llvm::Type *> parameters);
  Value *getElement(Value *array, int64_t index) {
    return builder.CreateConstGEP1_64(i64, array, index);
  }
  Value *loadField(Value *values, int64_t index, size_t offset,
                   llvm::Type *type);
  Value *loadScalar(Value *values, int64_t index, mlir::Type type);
  void loadMemRef(Value *values, int64_t index, MemRefType type,
                  SmallVector<Value *> &operands);
  Value *getResult(Value *call, unsigned index) {
    return call->getType()->isStructTy()
               ? builder.CreateExtractValue(call, index)
               : call;
  }
  Function *defineShapeAdapter(const EntryPoint &entry);
  Function *defineCoreAdapter(const EntryPoint &entry, StringRef core);
  Function *forward(const llvm::Twine &name, StringRef callee,
                    llvm::Type *result, ArrayRef<Value *> bound,
                    ArrayRef<llvm::Type *> parameters);

  llvm::Module &module;
  llvm::IRBuilder<> builder;
  llvm::Type *ptr, *i32, *i64;
};
} // namespace

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

Constant *InterfaceBuilder::define(Constant *value) {
  auto *global =
      new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                               GlobalValue::PrivateLinkage, value);
  global->setAlignment(llvm::Align(8));
  return global;
}

Constant *InterfaceBuilder::defineString(StringRef text) {
  return define(llvm::ConstantDataArray::getString(module.getContext(), text));
}

Constant *InterfaceBuilder::defineArray(ArrayRef<Constant *> elements) {
  return define(llvm::ConstantStruct::getAnon(module.getContext(), elements));
}

Constant *InterfaceBuilder::defineArray(ArrayRef<int64_t> elements) {
  return define(llvm::ConstantDataArray::get(module.getContext(), elements));
}

/// Returns a FuseValueType.
Constant *InterfaceBuilder::describe(mlir::Type type, StringRef name,
                                     bool isResult, int64_t donor) {
  MemRefType buffer = EntryPoint::getBufferType(type);
  auto [strides, offset] = buffer.getStridesAndOffset();
  DLDataType dtype = getDataType(buffer.getElementType());
  FuseValueKind kind = !isa<mlir::ShapedType>(type)         ? FuseValueScalar
                       : isa<MemRefType>(type) && !isResult ? FuseValueBuffer
                                                            : FuseValueTensor;
  Constant *null = Constant::getNullValue(ptr);
  return llvm::ConstantStruct::getAnon(
      {name.empty() ? null : defineString(name), defineArray(buffer.getShape()),
       buffer.getLayout().isIdentity() ? null : defineArray(strides),
       builder.getInt64(offset), builder.getInt8(dtype.code),
       builder.getInt8(dtype.bits), builder.getInt16(dtype.lanes),
       builder.getInt32(buffer.getRank()), builder.getInt32(kind),
       builder.getInt32(donor)});
}

/// Returns a FuseEntry.
Constant *
InterfaceBuilder::describe(const LibraryInterface::Function &function) {
  const EntryPoint &entry = function.entry;
  SmallVector<Constant *> arguments, results, assertions;
  for (auto [type, name] :
       llvm::zip(entry.type.getInputs(), entry.argumentNames))
    arguments.push_back(describe(type, name, /*isResult=*/false, /*donor=*/-1));
  for (auto [type, donor] : llvm::zip(entry.type.getResults(), entry.donors))
    results.push_back(describe(type, /*name=*/"", /*isResult=*/true, donor));
  for (StringRef message : entry.assertions)
    assertions.push_back(defineString(message));
  return llvm::ConstantStruct::getAnon(
      {defineString(entry.name), defineShapeAdapter(entry),
       defineCoreAdapter(entry, function.coreFunction),
       builder.getInt64(arguments.size()), defineArray(arguments),
       builder.getInt64(results.size()), defineArray(results),
       builder.getInt64(assertions.size()), defineArray(assertions),
       builder.getInt64(entry.numAssertionFlags)});
}

/// Returns FuseConstants, and points host code at the pool.
SmallVector<Constant *> InterfaceBuilder::describe(const ConstantPool &pool) {
  SmallVector<Constant *> constants;
  llvm::Type *byte = builder.getInt8Ty();
  for (const ConstantPool::Constant &constant : pool.getConstants()) {
    Constant *address = llvm::ConstantExpr::getGetElementPtr(
        byte, module.getOrInsertGlobal(ConstantPool::symbol, byte),
        builder.getInt64(constant.offset));
    llvm::GlobalVariable *declaration = module.getNamedGlobal(constant.name);
    declaration->replaceAllUsesWith(address);
    declaration->eraseFromParent();
    constants.push_back(llvm::ConstantStruct::getAnon(
        {address, builder.getInt64(constant.bytes)}));
  }
  return constants;
}

/// Upstream has embedded each `gpu.binary`, with a constructor that loads it.
SmallVector<Constant *> InterfaceBuilder::findModules() {
  SmallVector<Constant *> images;
  if (Function *load = module.getFunction("mgpuModuleLoad"))
    for (llvm::User *call : load->users())
      images.push_back(cast<Constant>(call->getOperand(0)));
  return images;
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

Function *InterfaceBuilder::begin(const llvm::Twine &name, llvm::Type *result,
                                  ArrayRef<llvm::Type *> parameters) {
  Function *function = Function::Create(
      llvm::FunctionType::get(result, parameters, /*isVarArg=*/false),
      GlobalValue::InternalLinkage, name, module);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  return function;
}

/// Loads the field at `offset` of the FuseValue `values[index]`.
Value *InterfaceBuilder::loadField(Value *values, int64_t index, size_t offset,
                                   llvm::Type *type) {
  return builder.CreateLoad(
      type, builder.CreateConstGEP1_64(builder.getInt8Ty(), values,
                                       index * sizeof(FuseValue) + offset));
}

Value *InterfaceBuilder::loadScalar(Value *values, int64_t index,
                                    mlir::Type type) {
  Value *data = loadField(values, index, offsetof(FuseValue, data), ptr);
  Value *bits = builder.CreateAlignedLoad(
      builder.getIntNTy(8 * getStorageBytes(type)), data, llvm::Align(1));
  if (type.isInteger(1))
    return builder.CreateIsNotNull(bits);
  if (type.isIntOrIndex())
    return bits;
  return builder.CreateBitCast(
      bits, mlir::LLVM::TypeToLLVMIRTranslator(module.getContext())
                .translateType(type));
}

/// Appends the parameters that upstream lowers a memref to.
void InterfaceBuilder::loadMemRef(Value *values, int64_t index, MemRefType type,
                                  SmallVector<Value *> &operands) {
  operands.append(2, loadField(values, index, offsetof(FuseValue, data), ptr));
  operands.push_back(
      loadField(values, index, offsetof(FuseValue, offset), i64));
  for (size_t field :
       {offsetof(FuseValue, sizes), offsetof(FuseValue, strides)}) {
    Value *array = loadField(values, index, field, ptr);
    for (int64_t dim : llvm::seq(type.getRank()))
      operands.push_back(builder.CreateLoad(i64, getElement(array, dim)));
  }
}

/// Defines a FuseShapeFunction.
Function *InterfaceBuilder::defineShapeAdapter(const EntryPoint &entry) {
  Function *adapter = begin(entry.shapeFunction + ".c", i32, {ptr, ptr, ptr});
  Value *arguments = adapter->getArg(0);
  SmallVector<Value *> operands;
  for (auto [i, type] : llvm::enumerate(entry.type.getInputs())) {
    auto shaped = dyn_cast<mlir::ShapedType>(type);
    if (!shaped) {
      operands.push_back(loadScalar(arguments, i, type));
      continue;
    }
    Value *sizes = loadField(arguments, i, offsetof(FuseValue, sizes), ptr);
    for (int64_t dim : llvm::seq(shaped.getRank()))
      if (shaped.isDynamicDim(dim))
        operands.push_back(builder.CreateLoad(i64, getElement(sizes, dim)));
  }
  Value *call =
      builder.CreateCall(module.getFunction(entry.shapeFunction), operands);

  builder.CreateStore(getResult(call, 1), adapter->getArg(2));
  unsigned nextDynamic = 2, nextSize = 0;
  for (mlir::Type type : entry.type.getResults())
    for (int64_t size : EntryPoint::getBufferType(type).getShape())
      builder.CreateStore(size == FUSE_DYNAMIC ? getResult(call, nextDynamic++)
                                               : builder.getInt64(size),
                          getElement(adapter->getArg(1), nextSize++));
  builder.CreateRet(getResult(call, 0));
  return adapter;
}

/// Defines a FuseCoreFunction.
Function *InterfaceBuilder::defineCoreAdapter(const EntryPoint &entry,
                                              StringRef core) {
  Function *adapter = begin(core + ".c", i32, {ptr, ptr, ptr, ptr});
  Value *arguments = adapter->getArg(0), *results = adapter->getArg(1),
        *workspace = adapter->getArg(2), *stream = adapter->getArg(3);
  SmallVector<Value *> operands;
  for (auto [i, type] : llvm::enumerate(entry.type.getInputs()))
    if (isa<mlir::ShapedType>(type))
      loadMemRef(arguments, i, EntryPoint::getBufferType(type), operands);
    else
      operands.push_back(loadScalar(arguments, i, type));
  for (auto [i, type] : llvm::enumerate(entry.type.getResults()))
    if (!entry.isOnHost[i])
      loadMemRef(results, i, EntryPoint::getBufferType(type), operands);
  // The runtime has checked the workspace's size, and nothing here reads it.
  Value *zero = builder.getInt64(0);
  operands.append(
      {workspace, workspace, zero, zero, builder.getInt64(1), stream});
  Value *call = builder.CreateCall(module.getFunction(core), operands);

  unsigned nextScalar = 1;
  for (auto [i, type] : llvm::enumerate(entry.type.getResults())) {
    if (!entry.isOnHost[i])
      continue;
    Value *scalar = getResult(call, nextScalar++);
    Value *bits = builder.CreateBitCast(
        scalar, builder.getIntNTy(scalar->getType()->getScalarSizeInBits()));
    builder.CreateCall(module.getOrInsertFunction("fuseSetScalar",
                                                  builder.getVoidTy(), ptr, i64,
                                                  i64, ptr),
                       {loadField(results, i, offsetof(FuseValue, data), ptr),
                        builder.CreateZExt(bits, i64),
                        builder.getInt64(getStorageBytes(type)), stream});
  }
  builder.CreateRet(getResult(call, 0));
  return adapter;
}

/// Exports a function that calls `callee` with `bound` and its own parameters.
Function *InterfaceBuilder::forward(const llvm::Twine &name, StringRef callee,
                                    llvm::Type *result, ArrayRef<Value *> bound,
                                    ArrayRef<llvm::Type *> parameters) {
  Function *function = begin(name, result, parameters);
  function->setLinkage(GlobalValue::ExternalLinkage);
  SmallVector<Value *> operands(bound);
  llvm::append_range(operands, llvm::make_pointer_range(function->args()));
  auto types =
      llvm::map_to_vector(operands, [](Value *v) { return v->getType(); });
  Value *call = builder.CreateCall(
      module.getOrInsertFunction(
          callee, llvm::FunctionType::get(result, types, /*isVarArg=*/false)),
      operands);
  if (result->isVoidTy())
    builder.CreateRetVoid();
  else
    builder.CreateRet(call);
  return function;
}

void InterfaceBuilder::run(const LibraryInterface &library,
                           const ConstantPool &pool) {
  for (Function &function : module)
    if (!function.isDeclaration())
      function.setLinkage(GlobalValue::InternalLinkage);

  SmallVector<Constant *> modules = findModules(), constants = describe(pool);
  auto entries =
      llvm::map_to_vector(library.functions, [&](const auto &function) {
        return describe(function);
      });
  auto *table = cast<GlobalValue>(define(llvm::ConstantStruct::getAnon(
      {builder.getInt64(FUSE_ABI_VERSION), defineString(library.chip),
       builder.getInt64(entries.size()), defineArray(entries),
       builder.getInt64(modules.size()), defineArray(modules),
       builder.getInt64(constants.size()), defineArray(constants)})));
  table->setName(FUSE_LIBRARY_SYMBOL);
  table->setLinkage(GlobalValue::ExternalLinkage);
  table->setVisibility(GlobalValue::ProtectedVisibility);

  forward(library.prefix + "_init", "fuseInit", i32, table, {});
  forward(library.prefix + "_destroy", "fuseDestroy", i32, table, {});
  forward(library.prefix + "_last_error", "fuseLastError", ptr, {}, {});
  for (auto [i, function] : llvm::enumerate(library.functions)) {
    Value *bound[] = {table, builder.getInt64(i)};
    forward(function.prefix + "_shapes", "fuseGetShapes", i32, bound,
            {ptr, i64, ptr, ptr});
    forward(function.prefix + "_run", "fuseRun", i32, bound,
            {ptr, i64, ptr, i64, ptr, i64, ptr});
    forward(function.prefix + "_check", "fuseCheck", i32, bound, {ptr, ptr});
  }
  Function *unload =
      forward("fuse.unload", "fuseUnload", builder.getVoidTy(), table, {});
  unload->setLinkage(GlobalValue::InternalLinkage);
  llvm::appendToGlobalDtors(module, unload, /*Priority=*/65535);
}

void mlir::fuse::addCInterface(llvm::Module &module,
                               const LibraryInterface &library,
                               const ConstantPool &pool) {
  InterfaceBuilder(module).run(library, pool);
}
