add_fuse_library(FuseLayoutTransforms
  ApplyLayouts.cpp
  InferLayouts.cpp
  InsertLayoutCasts.cpp

  LINK
  FuseLayoutAnalysis
)
