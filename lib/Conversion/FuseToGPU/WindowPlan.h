//===- WindowPlan.h - The runs of a window, clipped to a buffer -*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_WINDOWPLAN_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_WINDOWPLAN_H

#include "AccessPlan.h"
#include "fuse-mlir/Analysis/WindowAlignment.h"

namespace mlir::fuse {

AccessPlan planWindow(ThreadBuilder &builder, const Buffer &buffer,
                      ArrayRef<ValueRange> operands, const Layout &layout,
                      const WindowAlignment &alignment);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_WINDOWPLAN_H
