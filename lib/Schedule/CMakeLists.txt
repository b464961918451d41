add_fuse_library(FuseSchedule
  Columns.cpp
  Dispatch.cpp
  Elementwise.cpp
  Notes.cpp
  Rows.cpp
  Schedule.cpp
  TileBuilder.cpp
  TileEmitter.cpp
  TileReductions.cpp
  TilePlan.cpp
  Variants.cpp
  WalkChoice.cpp

  LINK
  FuseKernelAnalysis
  FuseTarget
)
