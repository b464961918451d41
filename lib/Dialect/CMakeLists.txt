add_fuse_library(FuseDialect
  Bytecode.cpp
  FuseAttrs.cpp
  FuseDialect.cpp
  KernelOps.cpp
  LaunchOp.cpp
  LayoutAttrs.cpp
  LayoutSyntax.cpp

  LINK
  FuseLayout
)
