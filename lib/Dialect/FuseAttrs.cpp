//===- FuseAttrs.cpp - Generated definitions of the attributes ------------===//

#include "fuse-mlir/Dialect/FuseAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Dialect/FuseAttrInterfaces.cpp.inc"
#include "fuse-mlir/Dialect/FuseEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "fuse-mlir/Dialect/FuseAttrs.cpp.inc"

void FuseDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "fuse-mlir/Dialect/FuseAttrs.cpp.inc"
      >();
}
