# The simulator's tests are pytest files. This adds its benchmark.

set(python "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/test"
           "FUSE_BUILD_DIR=${PROJECT_BINARY_DIR}"
           "${PROJECT_BINARY_DIR}/venv/bin/python")

list(JOIN python "\" \"" words)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/benchmarks/simulator"
     CONTENT "#!/bin/sh\nexec \"${words}\" -m Sim.benchmark \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                      GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
