add_fuse_library(FuseDialect
  Bytecode.cpp
  FuseAttrs.cpp
  FuseDialect.cpp
  InlineOp.cpp
  KernelOps.cpp
  LaunchOp.cpp
  LayoutAttrs.cpp
  LayoutSyntax.cpp
  TileMemoryOps.cpp
  TileOps.cpp
  TileRegionOps.cpp
  TileShapeOps.cpp

  LINK
  FuseLayout
)
