//===- AttributeFuzzer.cpp - Parses arbitrary text after `#fuse.` ---------===//
//
// An attribute that is accepted must print as text that gives it back. A layout
// must also be refused or resolved on any shape, and keep its meaning when it
// is spelled again.
//
//===----------------------------------------------------------------------===//

#include "QuietContext.h"

#include "fuse-mlir/Dialect/LayoutAttrs.h"
#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::fuse;

static void checkLayout(Attribute attr, ArrayRef<int64_t> shape,
                        int64_t warps) {
  auto resolve = [&](Attribute encoding) {
    return llvm::expectedToOptional(resolveLayout(encoding, shape, warps));
  };
  std::optional<Layout> layout = resolve(attr);
  if (layout && resolve(getLayoutAttr(attr.getContext(), *layout)) != layout)
    std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  MLIRContext &context = test::getQuietContext();
  Attribute attr = parseAttribute("#fuse." + std::string(data, size), &context);
  // With a type after it, a FuseArg parses as a pair, which only ops print.
  if (!attr || !isa<FuseDialect>(attr.getDialect()))
    return 0;
  std::string text;
  llvm::raw_string_ostream(text) << attr;
  if (parseAttribute(text, &context) != attr)
    std::abort();
  if (!isLayoutAttr(attr))
    return 0;
  for (int64_t warps : {1, 4, 6}) {
    checkLayout(attr, {}, warps);
    checkLayout(attr, {768}, warps);
    checkLayout(attr, {64, 64}, warps);
    checkLayout(attr, {3, 192, 32}, warps);
  }
  return 0;
}
