add_fuse_library(FuseSharedMemory
  Accesses.cpp
  AllocateSharedMemory.cpp
  Conflicts.cpp
  ExpandCasts.cpp
  ExpandReductions.cpp
  Footprints.cpp
  PlaceBarriers.cpp
  ProxyFences.cpp

  LINK
  FuseDialect
  FuseTarget
)
