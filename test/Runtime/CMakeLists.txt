add_library(FuseFakeDriver SHARED Inputs/FakeDriver.cpp)
target_link_libraries(FuseFakeDriver PUBLIC FuseCudaHeaders)
target_compile_definitions(FuseFakeDriver INTERFACE
                           FUSE_FAKE_DRIVER="$<TARGET_FILE:FuseFakeDriver>")

add_library(FuseTestLibrary SHARED Inputs/TestLibrary.cpp)
target_link_libraries(FuseTestLibrary PUBLIC FuseRuntime)

set_target_properties(FuseFakeDriver FuseTestLibrary PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_fuse_unittest(RuntimeTest ArgumentsTest.cpp DriverTest.cpp
                  LINK FuseFakeDriver FuseTestLibrary)

add_executable(runtime-call CallBenchmark.cpp)
target_link_libraries(runtime-call PRIVATE FuseFakeDriver FuseTestLibrary)
set_target_properties(runtime-call PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                              "${PROJECT_BINARY_DIR}/benchmarks")

add_library(FuseSpyDriver SHARED Inputs/SpyDriver.cpp)
# It names no function of the simulator, but has to bring it along.
target_link_options(FuseSpyDriver PRIVATE LINKER:--no-as-needed)
target_link_libraries(FuseSpyDriver PRIVATE fuse_sim ${CMAKE_DL_LIBS})
set_target_properties(FuseSpyDriver PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                               "${CMAKE_CURRENT_BINARY_DIR}")
