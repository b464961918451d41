add_fuse_library(FuseLayoutAnalysis
  Candidates.cpp
  ControlFlowRules.cpp
  LayoutGraph.cpp
  LayoutRule.cpp
  OpCosts.cpp
  TileOpRules.cpp

  LINK
  FuseDialect
  FuseWindowAnalysis
)
