//===- Registration.h - Making fuse known to a compiler ---------*- C++ -*-===//

#ifndef FUSE_PIPELINES_REGISTRATION_H
#define FUSE_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::fuse {

/// Adds the fuse dialect, and all that its pipeline reads or makes.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and pipelines available by name.
void registerPasses();

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_REGISTRATION_H
