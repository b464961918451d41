//===- Notes.h - What later passes need to know of a schedule ---*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_NOTES_H
#define FUSE_LIB_SCHEDULE_NOTES_H

#include "Variants.h"

namespace mlir::fuse {

/// Gives the kernels of `variant` their `fuse.report` and `fuse.in_place`.
/// `isAlone` says that it is the whole of its block-level kernel's work.
void attachNotes(Variant &variant, bool isAlone);

/// Says why a product does not take the chip's fastest path, if it does not.
void remarkOnSlowPath(const Variant &variant, const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_NOTES_H
