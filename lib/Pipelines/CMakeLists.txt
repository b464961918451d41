add_fuse_library(FusePipelines
  Registration.cpp

  LINK
  FuseDialect
  FuseLayoutTransforms
)
