//===- Wrapper.cpp - An entry point with its original signature -----------===//
//
// That has no room for a status, so failures go to the runtime, which prints
// them, skips all later work, and keeps them for `fuseTakeStatus`.
//
//===----------------------------------------------------------------------===//

#include "EntryFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// Makes a function that hands the message of a status to the runtime.
static func::FuncOp createReporter(func::FuncOp wrapper, SymbolTable &symbols,
                                   const EntryPoint &entry) {
  ImplicitLocOpBuilder builder(wrapper.getLoc(), wrapper.getContext());
  auto reporter =
      func::FuncOp::create(builder, entry.name + ".report",
                           builder.getFunctionType(builder.getI32Type(), {}));
  reporter.setPrivate();
  symbols.insert(reporter, wrapper->getIterator());

  builder.setInsertionPointToEnd(reporter.addEntryBlock());
  Value status = arith::IndexCastOp::create(builder, builder.getIndexType(),
                                            reporter.getArgument(0));
  auto statuses =
      llvm::to_vector(llvm::seq_inclusive<int64_t>(1, entry.assertions.size()));
  auto choice = scf::IndexSwitchOp::create(builder, TypeRange(), status,
                                           statuses, statuses.size());
  func::ReturnOp::create(builder);

  builder.createBlock(&choice.getDefaultRegion());
  scf::YieldOp::create(builder);
  for (auto [i, message] : llvm::enumerate(entry.assertions)) {
    builder.clearInsertionPoint();
    auto text = LLVM::GlobalOp::create(
        builder,
        LLVM::LLVMArrayType::get(builder.getI8Type(), message.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Private,
        entry.name + ".assertion." + std::to_string(i),
        builder.getStringAttr(message + '\0'));
    symbols.insert(text, reporter->getIterator());
    builder.createBlock(&choice.getCaseRegions()[i]);
    callRuntime(builder, builder.getLoc(), symbols, "fuseFailAssertion", {},
                LLVM::AddressOfOp::create(builder, text).getResult());
    scf::YieldOp::create(builder);
  }
  return reporter;
}

namespace {
class WrapperBuilder {
public:
  WrapperBuilder(func::FuncOp wrapper, SymbolTable &symbols,
                 const EntryPoint &entry)
      : wrapper(wrapper), symbols(symbols), entry(entry),
        builder(wrapper.getLoc(), wrapper.getContext()) {}

  void run(func::FuncOp shape, func::FuncOp core);

private:
  Value getIndex(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value allocate(MemRefType type, ValueRange sizes) {
    return gpu::AllocOp::create(builder, type, stream.getType(), stream, sizes,
                                ValueRange())
        .getMemref();
  }
  void release(Value buffer) {
    gpu::DeallocOp::create(builder, stream.getType(), stream, buffer);
  }
  void report(Value status) {
    if (reporter)
      func::CallOp::create(builder, reporter, status);
  }
  SmallVector<Value> createResultBuffers(ValueRange sizes);
  Value download(Value buffer);
  void clearFlags(Value workspace);
  void reportFlags(Value workspace);

  func::FuncOp wrapper;
  SymbolTable &symbols;
  const EntryPoint &entry;
  ImplicitLocOpBuilder builder;
  func::FuncOp reporter;
  Value stream;
};
} // namespace

SmallVector<Value> WrapperBuilder::createResultBuffers(ValueRange sizes) {
  SmallVector<Value> buffers;
  for (auto [i, result] : llvm::enumerate(entry.type.getResults())) {
    if (entry.isOnHost[i])
      continue;
    MemRefType type = EntryPoint::getBufferType(result);
    size_t count = type.getNumDynamicDims();
    buffers.push_back(entry.donors[i] < 0
                          ? allocate(type, sizes.take_front(count))
                          : builder.createOrFold<memref::CastOp>(
                                type, wrapper.getArgument(entry.donors[i])));
    sizes = sizes.drop_front(count);
  }
  return buffers;
}

/// Waits for the stream, and returns a copy of a small buffer on the stack.
Value WrapperBuilder::download(Value buffer) {
  Value copy =
      memref::AllocaOp::create(builder, cast<MemRefType>(buffer.getType()));
  gpu::MemcpyOp::create(builder, stream.getType(), stream, copy, buffer);
  callRuntime(builder, builder.getLoc(), symbols, "fuseSynchronize", {},
              stream);
  return copy;
}

void WrapperBuilder::clearFlags(Value workspace) {
  // Upstream cannot set single bytes. The flags are padded.
  auto type = MemRefType::get(llvm::divideCeil(entry.numAssertionFlags, 4),
                              builder.getI32Type());
  Value words = memref::ViewOp::create(builder, type, workspace, getIndex(0),
                                       ValueRange());
  gpu::MemsetOp::create(builder, stream.getType(), stream, words,
                        arith::ConstantIntOp::create(builder, 0, /*width=*/32));
}

void WrapperBuilder::reportFlags(Value workspace) {
  auto type = MemRefType::get(entry.numAssertionFlags, builder.getI8Type());
  Value flags = download(memref::ViewOp::create(builder, type, workspace,
                                                getIndex(0), ValueRange()));
  for (int64_t i = 0; i < entry.numAssertionFlags; ++i) {
    Value flag = arith::ExtUIOp::create(
        builder, builder.getI32Type(),
        memref::LoadOp::create(builder, flags, getIndex(i)));
    report(arith::MulIOp::create(
        builder, flag, arith::ConstantIntOp::create(builder, i + 1, 32)));
  }
}

void WrapperBuilder::run(func::FuncOp shape, func::FuncOp core) {
  if (!entry.assertions.empty())
    reporter = createReporter(wrapper, symbols, entry);
  builder.setInsertionPointToEnd(wrapper.addEntryBlock());
  ValueRange sizes =
      callShapeFunction(builder, shape, wrapper.getArguments()).getResults();
  report(sizes[0]);

  Type token = builder.getType<gpu::AsyncTokenType>();
  stream = gpu::WaitOp::create(builder, token, ValueRange()).getAsyncToken();
  SmallVector<Value> buffers = createResultBuffers(sizes.drop_front(2));
  Value workspace = allocate(
      MemRefType::get(ShapedType::kDynamic, builder.getI8Type()), sizes[1]);
  if (entry.numAssertionFlags != 0)
    clearFlags(workspace);

  SmallVector<Value> operands(wrapper.getArguments());
  llvm::append_range(operands, buffers);
  llvm::append_values(operands, workspace, stream);
  ValueRange returned =
      func::CallOp::create(builder, core, operands).getResults();
  report(returned[0]);
  if (entry.numAssertionFlags != 0)
    reportFlags(workspace);

  SmallVector<Value> results;
  size_t nextScalar = 1, nextBuffer = 0;
  for (auto [type, isOnHost] :
       llvm::zip(entry.type.getResults(), entry.isOnHost)) {
    Value result = isOnHost ? returned[nextScalar++] : buffers[nextBuffer++];
    if (!isOnHost && !isa<ShapedType>(type)) {
      Value buffer = result;
      result = memref::LoadOp::create(builder, download(buffer));
      release(buffer);
    }
    results.push_back(result);
  }
  callRuntime(builder, builder.getLoc(), symbols, "fuseSynchronize", {},
              stream);
  release(workspace);
  gpu::WaitOp::create(builder, Type(), stream);
  func::ReturnOp::create(builder, results);
}

void fuse::defineWrapper(func::FuncOp wrapper, func::FuncOp shape,
                         func::FuncOp core, SymbolTable &symbols,
                         const EntryPoint &entry) {
  WrapperBuilder(wrapper, symbols, entry).run(shape, core);
}
