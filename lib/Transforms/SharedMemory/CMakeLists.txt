add_fuse_library(FuseSharedMemory
  Accesses.cpp
  AllocateSharedMemory.cpp
  ExpandCasts.cpp
  ExpandReductions.cpp
  Footprints.cpp
  PlaceBarriers.cpp

  LINK
  FuseDialect
  FuseTarget
)
