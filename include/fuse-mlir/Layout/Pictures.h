//===- Pictures.h - Layouts and casts, for people ---------------*- C++ -*-===//
//
// Tables and drawings show the last dimension across and all others down, and
// name an element's first holder as `thread:slot`.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_PICTURES_H
#define FUSE_LAYOUT_PICTURES_H

#include "fuse-mlir/Layout/CastPlan.h"

#include "llvm/Support/raw_ostream.h"

namespace mlir::fuse {

/// The canonical form, one digit to a line.
void printDigits(llvm::raw_ostream &os, const Layout &layout);

/// Who holds each element. A terminal gets a colour for each warp.
void printTable(llvm::raw_ostream &os, const Layout &layout);

struct Panel {
  std::string title;
  Layout layout;
};

/// The tables of `panels` side by side, as an SVG document.
void printSvg(llvm::raw_ostream &os, llvm::ArrayRef<Panel> panels);

/// What moves, by which route, in which instructions and at what cost.
void explainCast(llvm::raw_ostream &os, const Layout &from, const Layout &to,
                 int64_t elementBits, const SharedOptions &options);

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_PICTURES_H
