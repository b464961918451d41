# The simulator's tests are pytest files. This adds its benchmark and its fuzzer.

set(python "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/test"
           "FUSE_BUILD_DIR=${PROJECT_BINARY_DIR}"
           "${PROJECT_BINARY_DIR}/venv/bin/python")

list(JOIN python "\" \"" words)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/benchmarks/simulator"
     CONTENT "#!/bin/sh\nexec \"${words}\" -m Sim.benchmark \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                      GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The fuzzer has its own, instrumented copy of the interpreter.
get_target_property(sources FuseSimInterpreter SOURCES)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/lib/Sim/")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

add_library(FuseSimInstrumented OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(FuseSimInstrumented PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(FuseSimInstrumented PUBLIC
                           "${PROJECT_SOURCE_DIR}/lib/Sim")
target_compile_definitions(FuseSimInstrumented PUBLIC FUSE_SIM_NO_HOST_DISPATCH
                                                      _GLIBCXX_ASSERTIONS)
target_compile_options(FuseSimInstrumented PRIVATE ${sanitizers}
                       $<TARGET_PROPERTY:FuseSimInterpreter,COMPILE_OPTIONS>
                       -O1 -gline-tables-only)
target_link_libraries(FuseSimInstrumented PUBLIC FuseCudaHeaders)

add_executable(ptx-fuzzer EXCLUDE_FROM_ALL PtxFuzzer.cpp)
target_compile_options(ptx-fuzzer PRIVATE ${sanitizers})
target_link_options(ptx-fuzzer PRIVATE ${sanitizers})
target_link_libraries(ptx-fuzzer PRIVATE FuseSimInstrumented)

add_custom_target(fuzz-ptx ${python} -m Sim.fuzz USES_TERMINAL VERBATIM)
add_dependencies(fuzz-ptx ptx-fuzzer fuse_sim)
