//===- EntryFunctions.h - What an entry point becomes -----------*- C++ -*-===//
//
// Each is returned outside any module. EntryPoint.h gives their signatures.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_HOST_ENTRYFUNCTIONS_H
#define FUSE_LIB_CONVERSION_HOST_ENTRYFUNCTIONS_H

#include "Assertions.h"
#include "BufferPlan.h"
#include "fuse-mlir/Conversion/Host/EntryPoint.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::fuse {

/// Makes the shape function of `source`, and moves into it the assertions that
/// it can check. Returns null if a size depends on a foreign op.
OwningOpRef<func::FuncOp> createShapeFunction(func::FuncOp source,
                                              const BufferPlan &plan,
                                              EntryPoint &entry);

/// Calls `shape` for the arguments of the function that the builder is in.
func::CallOp callShapeFunction(OpBuilder &builder, func::FuncOp shape,
                               ValueRange arguments);

/// Makes the core function out of the body of `source`.
OwningOpRef<func::FuncOp>
createCoreFunction(func::FuncOp source, func::FuncOp shape,
                   const BufferPlan &plan, const DeviceAssertions &onDevice,
                   SymbolTable &symbols, EntryPoint &entry);

/// Gives `wrapper`, which has no body, one that allocates the results and the
/// workspace, calls `core` on a stream of its own and waits.
void defineWrapper(func::FuncOp wrapper, func::FuncOp shape, func::FuncOp core,
                   SymbolTable &symbols, const EntryPoint &entry);

/// Calls a function of the runtime, which is declared on first use.
func::CallOp callRuntime(OpBuilder &builder, Location loc, SymbolTable &symbols,
                         StringRef name, TypeRange resultTypes,
                         ValueRange operands);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_ENTRYFUNCTIONS_H
