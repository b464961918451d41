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

# Runs a Python module of this folder as build/benchmarks/NAME. Any further
# arguments are folders to import from.
function(add_python_benchmark name module)
  set(folders "${PROJECT_SOURCE_DIR}/test" ${ARGN})
  list(JOIN folders ":" path)
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/benchmarks/${name}"
       CONTENT "#!/bin/sh
export FUSE_BUILD_DIR=\"${PROJECT_BINARY_DIR}\" PYTHONPATH=\"${path}\"
exec \"$FUSE_BUILD_DIR/venv/bin/python\" -m ${module} \"$@\"
"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                        GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

add_python_benchmark(simulator Sim.benchmark)
add_subdirectory(Fuzz)
add_subdirectory(Runtime)

if(FUSE_BUILD_COMPILER)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_subdirectory(Analysis)
  add_subdirectory(CAPI)
  add_subdirectory(Embedding)
  add_subdirectory(Installation)
  add_subdirectory(Layout)
  add_subdirectory(Transforms/Layouts)
  add_python_benchmark(compile-scale Pipelines.compile_scale)
  add_python_benchmark(odd-sizes Schedule.odd_sizes)
  add_python_benchmark(python-call Python.call_cost)
  # tools/dev installs Triton apart from what the tests need.
  add_python_benchmark(triton Bench.compare "${PROJECT_BINARY_DIR}/triton")
endif()
