find_package(GTest REQUIRED)

# A GoogleTest program under build/unittests, where the test runner looks.
function(add_fuse_unittest name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock
                                        GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           "${PROJECT_BINARY_DIR}/unittests")
endfunction()

add_subdirectory(Fuzz)
add_subdirectory(Runtime)
add_subdirectory(Sim)

if(FUSE_BUILD_COMPILER)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_subdirectory(Analysis)
  add_subdirectory(Bench)
  add_subdirectory(CAPI)
  add_subdirectory(Embedding)
  add_subdirectory(Installation)
  add_subdirectory(Layout)
  add_subdirectory(Pipelines)
  add_subdirectory(Python)
  add_subdirectory(Schedule)
  add_subdirectory(Transforms/Layouts)
endif()
