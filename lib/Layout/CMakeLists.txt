add_fuse_library(FuseLayout
  Algebra.cpp
  HardwareLayouts.cpp
  Layout.cpp
  Tiling.cpp
)
