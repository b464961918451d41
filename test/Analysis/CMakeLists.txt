add_fuse_tool(AnalysisTests IndexExprTest.cpp
              LINK FuseKernelAnalysis GTest::gtest_main)
set_target_properties(AnalysisTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                               "${PROJECT_BINARY_DIR}/unittests")
