//===- FuseAttrs.cpp - Generated definitions of the attributes ------------===//

#include "fuse-mlir/Dialect/FuseAttrs.h"

#include "ArgSyntax.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Dialect/FuseAttrInterfaces.cpp.inc"
#include "fuse-mlir/Dialect/FuseEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "fuse-mlir/Dialect/FuseAttrs.cpp.inc"

Attribute FuseDialect::parseAttribute(DialectAsmParser &parser,
                                      Type type) const {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  Attribute attr;
  if (!generatedAttributeParser(parser, &name, type, attr).has_value())
    parser.emitError(loc) << "unknown attribute `" << name
                          << "` in dialect `fuse`";
  auto arg = dyn_cast_if_present<FuseArg>(attr);
  return arg && type ? pairWithType(arg, type) : attr;
}

void FuseDialect::printAttribute(Attribute attr,
                                 DialectAsmPrinter &printer) const {
  std::ignore = generatedAttributePrinter(attr, printer);
}

void FuseDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "fuse-mlir/Dialect/FuseAttrs.cpp.inc"
      >();
}
