add_fuse_library(FuseRandomKernel RandomKernel.cpp LINK FuseLayoutTransforms)
target_include_directories(FuseRandomKernel PUBLIC "${PROJECT_SOURCE_DIR}/test")

add_fuse_tool(InferenceTests InferenceTest.cpp
              LINK FuseRandomKernel GTest::gtest_main)
set_target_properties(InferenceTests PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                "${PROJECT_BINARY_DIR}/unittests")

add_fuse_tool(layout-inference InferenceBenchmark.cpp LINK FuseRandomKernel)
set_target_properties(layout-inference PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                  "${PROJECT_BINARY_DIR}/benchmarks")
