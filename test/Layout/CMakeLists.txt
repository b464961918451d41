add_fuse_unittest(LayoutTests
  AlgebraTest.cpp
  CastPlanTest.cpp
  PlanRunner.cpp
  SolverTest.cpp
  TablesTest.cpp

  LINK
  FuseLayout
)
target_compile_definitions(LayoutTests PRIVATE
  FUSE_LAYOUT_TABLES="${CMAKE_CURRENT_SOURCE_DIR}/Inputs/tables.json")
