//===- RefLayout.h - The order in which each block walks --------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_REFLAYOUT_H
#define FUSE_LIB_FUSION_REFLAYOUT_H

#include "fuse-mlir/Analysis/KernelModel.h"

namespace mlir::fuse {

/// Gives each block of the kernel the ref layout, hints and width that it
/// lacks.
void inferRefLayouts(KernelModel &model, bool remarks = false);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_REFLAYOUT_H
